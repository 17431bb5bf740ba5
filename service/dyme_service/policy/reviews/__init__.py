"""The review list: what the judge flagged, and what officers decided about it."""
