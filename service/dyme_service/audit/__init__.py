"""The audit log: a chain of hashes, and its exports."""
