"""The `dyme` command line. Each command has a file that parses options, calls dyme and prints."""
