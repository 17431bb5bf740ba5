"""The adapter file, releases, and the store that holds them. Nothing here imports torch."""
