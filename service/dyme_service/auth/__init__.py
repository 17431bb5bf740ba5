"""Authentication and authorization: API keys, roles and the web console's sessions."""
