"""The checks of `dyme doctor`, which find faults in a deployment without changing it."""
