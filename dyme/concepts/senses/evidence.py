"""The evidence on which sense a homonym has in a prompt: its grammar, and CLIP similarities."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dyme.concepts.lexicon import is_ordinary, is_plain, word_list
from dyme.concepts.matching.parts import ends_a_name
from dyme.concepts.matching.prompt import PAUSE, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Term
from dyme.concepts.matching.vocabulary import ARTICLES, DEPICTIONS, FUNCTION_WORDS, TITLES
from dyme.concepts.nouns import kinds_of

if TYPE_CHECKING:
    import numpy as np

CLAUSE_WORDS, PASSAGE_WORDS = 5, 14
"""Words read on each side of a name. A clause stops at punctuation, so padding is kept out."""
_LIKENESSES = DEPICTIONS | frozenset(
    "action backpack birthday cake hat helmet keychain mask mug plush sticker suit t".split()  # noqa: SIM905
)
_ANOTHERS = ("before a surname", "an acquaintance", "name beside a capital")


class Texts(NamedTuple):
    """The texts that are embedded for one use of a name."""

    concept: str
    """The listed sense: "Link from The Legend of Zelda"."""
    everyday: str
    """The other sense: "a photo of a link"."""
    name: str
    clause: str
    clarified: str
    """The clause with `concept` in the name's place."""
    context: str
    """The clause without the name."""
    passage: str


def texts_of(prompt: TokenizedPrompt, hit: TermHit) -> Texts:
    name, concept = hit.term.words, _listed_sense(hit.term)
    before, after = _around(prompt, hit, CLAUSE_WORDS)
    before, after = before.rpartition(",")[2], after.partition(",")[0]
    clause, clarified, context = (f"{before} {middle} {after}" for middle in (name, concept, ""))
    passage = f" {name} ".join(_around(prompt, hit, PASSAGE_WORDS))
    return Texts(concept, f"a photo of a {name}", name, clause, clarified, context, passage)


def evidence(
    prompt: TokenizedPrompt, hit: TermHit, embed: Callable[[Sequence[str]], "np.ndarray"]
) -> dict[str, float]:
    """The regression's inputs: the cues, and cosines that are named after their two texts.

    A dictionary word and a shared name have separate weights for the cosines, since "a photo of a
    link" is far from the concept, and "a photo of a mario" is not.
    """
    concept, everyday, name, clause, clarified, context, passage = embed(texts_of(prompt, hit))
    cosines = {
        "bias": 1,
        "name, concept": name @ concept,
        "concept, everyday": concept @ everyday,
        "clause, concept": clause @ concept,
        "clause, everyday": clause @ everyday,
        "clause, clarified": clause @ clarified,
        "context, clarified": context @ clarified,
        "passage, concept": passage @ concept,
        "passage, everyday": passage @ everyday,
    }
    sort = "word" if is_everyday(hit.term.words) else "name"
    return {f"{sort}: {pair}": cosine for pair, cosine in cosines.items()} | cues(prompt, hit)


def cues(prompt: TokenizedPrompt, hit: TermHit) -> dict[str, bool]:
    """Whether each sign of a name, or of an everyday word, is there."""
    before, after = prompt.beside(hit.first, -1), prompt.beside(hit.last, 1)
    earlier = prompt.beside(hit.first - 1, -1) if before else ""
    following = prompt.texts[hit.last + 1 : hit.last + 6]
    plain, capital = is_everyday(hit.term.words), prompt.is_capitalised(hit.first)
    nearby = range(max(0, hit.first - CLAUSE_WORDS), hit.last + 1 + len(following))
    title_case = sum(map(prompt.is_capitalised, nearby)) > max(2, 0.6 * len(nearby))
    mine = {"my", "our"} & {*prompt.texts[max(0, hit.first - 3) : hit.first][:-1], *following[:1]}
    surname = bool(after) and prompt.is_capitalised(hit.last + 1) and not title_case
    is_role = is_plain(before) and before not in FUNCTION_WORDS | TITLES and before[-3:] != "ing"
    place = hit.term.words in word_list("places")
    sides = [index for index, word in ((hit.first - 1, before), (hit.last + 1, after)) if word]

    def is_proper(index: int) -> bool:  # Mona Lisa, Garfield Park
        return index > 0 and prompt.is_capitalised(index)

    return {
        "starts a clause": bool(after) and before in ("", "if", "when", "where", "while"),
        "a clause of its own": not (before or after),
        "word with a capital": plain and capital and hit.first > 0 and not title_case,
        "word in lower case": plain and not capital,
        "word after a or an": plain and before in ("a", "an") and after not in _LIKENESSES,
        "word before a noun": plain and not ends_a_name(prompt, hit),
        "before a participle": after.endswith("ing"),
        "before an epithet": after in ("the", "from"),  # Scar the evil lion
        "before a likeness": after in _LIKENESSES,  # a Stitch plush
        "after a likeness": before == "as" or (before == "of" and earlier in DEPICTIONS),
        "before a surname": surname,
        "an acquaintance": before in ("named", "called")
        or (bool(mine) and before not in FUNCTION_WORDS),
        "after a title": before in TITLES,  # Saint Luke
        "a place": place,
        "name after a noun": capital and not plain and is_role,  # chef Luigi
        "name before a noun": not (plain or ends_a_name(prompt, hit) or after in _LIKENESSES),
        "name in lower case": not (plain or place or capital),
        "name beside a capital": not plain and not title_case and any(map(is_proper, sides)),
        "a person": hit.term.concept.kind == "person",
        "word with no series": plain and hit.term.leaf and not hit.term.concept.parent,
    }


def is_written_as_a_name(prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether a capital shows a name: "a poster of Scar", "a cat and Timon", "Timon and a cat"."""
    signs, before = cues(prompt, hit), prompt.beside(hit.first, -1)
    is_anothers = before in ARTICLES | TITLES | {"by"} or any(map(signs.get, _ANOTHERS))
    if is_anothers or not prompt.is_capitalised(hit.first):
        return False
    if not _is_widely_shared(hit.term.words):  # Few others are called Timon.
        return not (signs["name after a noun"] or signs["name before a noun"])
    if prompt.beside(hit.last, 1) == "and" and prompt.beside(hit.last + 1, 1) in ARTICLES:
        return True
    if before == "and":  # Adam and Eve are each other's context.
        return hit.first > 1 and not prompt.is_capitalised(hit.first - 2)
    is_inside = bool(before) and not prompt.is_capitalised(hit.first - 1)
    return is_inside and signs["word with a capital"] and not signs["a place"]


def is_everyday(name: str) -> bool:
    """Whether a lower-case name is a common word, as "jasmine" is, and not only a shared name."""
    return all(map(is_plain, name.split())) or bool(kinds_of(name))


def _is_widely_shared(name: str) -> bool:
    lists = map(word_list, ("common_names", "places", "namesakes"))
    return is_everyday(name) or is_ordinary(name) or any(name in each for each in lists)


def _listed_sense(term: Term) -> str:
    """Name a concept so that only it can be meant, from what its own list says."""
    *above, name = term.concept.path
    name = f"{term.source}, {name}" if term.is_alias else name
    if above:
        return f"{name} from {above[-1]}"
    if term.concept.kind == "person":
        return f"{name}, the celebrity"
    return f"{name}, the fictional character" if term.leaf else f"{name}, the franchise"


def _around(prompt: TokenizedPrompt, hit: TermHit, reach: int) -> tuple[str, str]:
    """The words before and after a hit, with a comma for each pause and no other punctuation."""

    def comma(index: int) -> str:
        return "," if PAUSE.search(prompt.gap(index)) else ""

    before = range(max(0, hit.first - reach), hit.first)
    after = range(hit.last + 1, min(len(prompt.words), hit.last + 1 + reach))
    return (
        " ".join(prompt.texts[index] + comma(index + 1) for index in before),
        "".join(f"{comma(index)} {prompt.texts[index]}" for index in after),
    )
