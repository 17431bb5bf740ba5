"""What is protected, and which of it a prompt invokes. Nothing here imports torch."""
