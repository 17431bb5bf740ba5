"""SQLite or PostgreSQL: connections, transactions, locks, the clock and migrations."""
