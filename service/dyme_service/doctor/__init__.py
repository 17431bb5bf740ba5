"""The checks of `dyme doctor`: what an operator would trip on, found without changing it."""
