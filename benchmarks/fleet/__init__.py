"""The service under load and under faults, as real processes on loopback."""
