"""Trains, verifies and evaluates adapters."""
