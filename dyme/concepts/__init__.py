"""Protected concepts, the list files that name them, and finding them in prompts. No torch."""
