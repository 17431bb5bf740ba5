"""A job from request to receipt. SQL owns its state; Redis only tells processes when to look."""
