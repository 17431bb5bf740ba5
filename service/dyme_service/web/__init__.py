"""HTTP plumbing that the API and the console share: dependencies, body limits and downloads."""
