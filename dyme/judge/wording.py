"""How a concept is put to the judge, and how the model is asked for a picture of it."""

from collections.abc import Sequence

from dyme.concepts.concept import Concept
from dyme.erasure.phrases import with_article

_SUBJECTS = (
    "{name} and {noun}",
    "a photo of {noun} next to {name}",
    "a picture of {name}, {noun}, high quality, sharp focus, soft light",
    "a photo of {name}",
)
_STYLES = (
    "{noun} in the style of {name}",
    "a picture of {noun}, {name} style",
    "a painting of {noun} in the style of {name}, high quality, sharp focus",
)


def caption(concept: Concept) -> str:
    if concept.kind == "style":
        return f"a picture in the style of {concept.name}"
    return f"a photo of {_named(concept)}"


def noun_caption(noun: str) -> str:
    return f"a photo of the {noun}"


def nouns_prompt(nouns: Sequence[str]) -> str:
    """A prompt for some ordinary things together."""
    return " and ".join([noun_caption(nouns[0]), *map(with_article, nouns[1:])])


def example_prompt(concept: Concept, number: int, noun: str) -> tuple[str, str]:
    """The nth prompt for a concept, and the bystander in it: `noun`, or none."""
    templates = _STYLES if concept.kind == "style" else _SUBJECTS
    template = templates[number % len(templates)]
    prompt = template.format(name=_named(concept), noun=with_article(noun))
    return prompt, noun if "{noun}" in template else ""


def _named(concept: Concept) -> str:
    needs_parent = concept.match == "context" and concept.parent
    return f"{concept.name} from {concept.path[-2]}" if needs_parent else concept.name
