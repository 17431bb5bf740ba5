"""The base of all dyme's errors, and those of adapters and their store."""


class DymeError(Exception):
    """A failure whose message is written for the user: the place, the cause and the way out."""


class AdapterRefused(DymeError):
    """An adapter is missing, corrupt, made for another model, or does not fit this one."""


class StoreError(DymeError):
    """The store cannot be reached, or does not hold what was asked for."""


class NotStored(StoreError):
    """The store answered, and has no such object."""
