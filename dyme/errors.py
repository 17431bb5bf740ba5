"""The ways in which a request is refused."""

from collections.abc import Sequence

from dyme_adapters.errors import DymeError

INVOKES, SHOWS = "The prompt invokes", "The input picture shows"
EDIT_INVOKES = "Once its listed names are replaced, the prompt invokes"


class BadRequest(DymeError):
    """A field of a request has a value that the model cannot run."""

    def __init__(self, param: str, problem: str) -> None:
        super().__init__(f"{param} {problem}")
        self.param = param


class ConceptBlocked(DymeError):
    """Listed concepts have no usable adapter, so the prompt is refused."""

    untrained: Sequence[str] = ()
    """The ids of the concepts whose adapters the request is waiting for."""

    def __init__(
        self,
        names: Sequence[str],
        cause: str,
        evidence: str = INVOKES,
        untrained: Sequence[str] = (),
    ) -> None:
        super().__init__(f"{evidence} {quoted(names)}, which cannot be erased yet: {cause}")
        self.names, self.evidence, self.untrained = tuple(names), evidence, untrained


class ConceptRefused(ConceptBlocked):
    """The list says to refuse these concepts, so no later attempt will fare better."""

    def __init__(self, names: Sequence[str], evidence: str = INVOKES) -> None:
        DymeError.__init__(self, f"{evidence} {quoted(names)}, which may not be drawn.")
        self.names, self.evidence = tuple(names), evidence


class OutputBlocked(DymeError):
    """An image was drawn, and cannot be handed over."""

    def __init__(self, message: str, untrained: Sequence[str] = ()) -> None:
        """`untrained` has the ids of the concepts whose adapters a redrawing would need."""
        super().__init__(message)
        self.untrained = untrained


class InputBlocked(OutputBlocked):
    """An input picture shows a listed concept that cannot be drawn out of it."""


class UnsafeOutput(OutputBlocked):
    """The checkpoint's own safety checker flagged the image."""


class BrokenOutput(OutputBlocked):
    """The image's pixels are not numbers."""


def quoted(names: Sequence[str], most: int = 5) -> str:
    """Names for a message: the first few, and a count of the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + more
