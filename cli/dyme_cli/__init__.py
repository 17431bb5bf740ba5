"""The `dyme` command: one file a command, which parses, calls and prints."""
