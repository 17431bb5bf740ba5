"""Which adapters are in force: publishing, adoption, rollback, and each concept's status."""
