"""Gathers the facts that show a claimant what was done about their takedown notice."""
