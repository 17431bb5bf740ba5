"""The ways to make an adapter: `instant` in closed form, `composed` and `paper` by descent."""
