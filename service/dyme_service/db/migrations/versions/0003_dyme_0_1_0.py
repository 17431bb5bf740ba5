"""The revision of dyme 0.1.0, which is the oldest that can be migrated."""

revision = "0003"
down_revision = None
