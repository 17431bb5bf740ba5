"""Who is calling: API keys, roles and the console's sessions."""
