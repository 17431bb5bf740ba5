"""Finds the subjects of a claimant's reference pictures in other pictures."""

DEFAULT_MATCHER = "facebook/dinov2-small"
