"""The worker that claims jobs and draws their images."""
