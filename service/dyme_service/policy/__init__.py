"""The policy in force: its notices, licences and reviews, and recovery from a restored backup."""
