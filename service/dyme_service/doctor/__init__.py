"""What an operator would trip on, found out without changing anything."""
