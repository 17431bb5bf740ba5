"""The ways in which a request is refused."""

from collections.abc import Sequence

from dyme_adapters.errors import DymeError


class BadRequest(DymeError):
    def __init__(self, param: str, problem: str) -> None:
        super().__init__(f"{param} {problem}")
        self.param = param


class ConceptBlocked(DymeError):
    """Listed concepts have no usable adapter, so the prompt is refused."""

    def __init__(self, names: Sequence[str], cause: str) -> None:
        listed = ", ".join(f'"{name}"' for name in names[:5])
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        super().__init__(f"The prompt invokes {listed}{more}, which cannot be erased yet: {cause}")
        self.names = tuple(names)


class OutputBlocked(DymeError):
    """An image was drawn, and cannot be handed over."""
