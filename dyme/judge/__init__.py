"""An open_clip model that says which concepts an image shows."""
