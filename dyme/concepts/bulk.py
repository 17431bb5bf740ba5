"""Pauses Python's cycle collector while a long list's objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the collector, which would walk all the objects again each time they grew a quarter."""
    if not gc.isenabled():  # Whoever paused it, perhaps another thread, starts it again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
