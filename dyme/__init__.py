"""Diffusion models with listed concepts erased. What `__all__` names is public; the rest is not.

>>> import dyme
>>> pipeline = dyme.Pipeline("demo")
>>> image = pipeline("Rufo Brightmane and a zebra", seed=9).image
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Check": "checker",
    "Checker": "checker",
    "ConceptBlocked": "errors",
    "ConceptRefused": "errors",
    "DymeError": "errors",
    "Gateway": "gateway",
    "OutputBlocked": "errors",
    "Pipeline": "pipeline",
    "Result": "offline",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the resolver and the API never load torch."""
    if name not in __all__:
        raise AttributeError(f"module 'dyme' has no attribute {name!r}")
    return getattr(import_module(f"dyme.{_MODULES[name]}"), name)
