"""What the API and the console share: dependencies, bearer keys and kinds of response."""
