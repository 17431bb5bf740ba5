"""The HTTP API. A route parses, delegates and formats; it holds no rule of its own."""
