"""The formats that checkpoints are published in. A reader raises ValueError with the cause."""
