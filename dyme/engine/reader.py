"""Answers the planner's questions about how the model reads a prompt."""

from collections.abc import Callable, Sequence

from dyme.concepts.segments import Span
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.planning import Reader
from dyme.erasure.selection import Target
from dyme.models.text import TextEncoder
from dyme_adapters.errors import AdapterRefused


def reader(
    text: TextEncoder,
    adapter: Callable[[str], LoadedAdapter],
    pieces: Callable[[str], Sequence[str]],
) -> Reader:
    """Build the planner's Reader. `adapter` loads by digest; `pieces` strips a prompt's weights."""

    def response(target: Target, prompt: str) -> float | None:
        try:
            loaded = adapter(target.digest)
        except AdapterRefused:
            return None
        measure = loaded.whole_name_response if target.candidate else loaded.response
        found = (measure(text.read(piece).states) for piece in pieces(prompt))
        return max((each for each in found if each is not None), default=None)

    def word_responses(target: Target, prompt: str) -> dict[Span, float]:
        found, done = {}, 0
        for piece in pieces(prompt):
            for (start, end), peak in adapter(target.digest).word_responses(piece).items():
                if (at := prompt.find(piece[start:end], done)) >= 0:
                    done = at + end - start
                    found[at, done] = peak
        return found

    return Reader(response, word_responses, text.length)
