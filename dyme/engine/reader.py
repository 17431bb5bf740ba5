"""Answers the planner's questions about how the model reads a prompt."""

from collections.abc import Callable, Mapping, Sequence

from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.phrases import Span
from dyme.erasure.planning import Reader
from dyme.erasure.selection import Target
from dyme.models.text import TextEncoder


def reader(
    text: TextEncoder, held: Mapping[str, LoadedAdapter], pieces: Callable[[str], Sequence[str]]
) -> Reader:
    """`pieces` gives a prompt's texts as they are encoded, with no weights to hide a word."""

    def response(target: Target, prompt: str) -> float | None:
        if not (adapter := held.get(target.digest)):
            return None
        found = (adapter.response(text.read(piece).states) for piece in pieces(prompt))
        return max((each for each in found if each is not None), default=None)

    def word_responses(target: Target, prompt: str) -> dict[Span, float]:
        found, done = {}, 0
        for piece in pieces(prompt):
            for (start, end), peak in held[target.digest].word_responses(piece).items():
                if (at := prompt.find(piece[start:end], done)) >= 0:
                    done = at + end - start
                    found[at, done] = peak
        return found

    return Reader(response, word_responses, text.length)
