"""Just enough English to take words out of a prompt, or put others in their place."""

import re
from collections.abc import Iterable, Mapping

from dyme.concepts.lexicon import is_plain, zipf
from dyme.concepts.matching.tokens import WEIGHT
from dyme.concepts.matching.vocabulary import DEPICTIONS, FUNCTION_WORDS
from dyme.concepts.nouns import common_nouns, kinds_of
from dyme.concepts.segments import Span

_ARTICLE = r"(?:an?|the|some|two|three)"
_AND = r"(?:and|&|next to|beside|alongside|meets|vs\.?|versus)"
_PLACE = r"(?:at|by|during|from|in front of|in|inside|into|near|on|over|through|under|behind)"
_BREAK = re.compile(rf"[,.;:!?|()\[\]\n]|(?<!\w)(?:{_AND}|{_PLACE}|with|of|showing)(?!\w)", re.I)
_STYLE = r"(?:in the style of|(?:(?:as )?(?:drawn|painted|inspired) )?by|in)"
_MANNER = re.compile(r"(?:['’]s)?[ -](?:style|inspired|themed|esque)\b", re.I)
_VERB = re.compile(r"is|are|was|has|\w\w+ing")
_LOOKS = r"(?:little|small|tiny|big|old|young|black|white|red|green|blue|yellow|pink|golden)"
_ADJECTIVES = re.compile(rf"\b{_ARTICLE} ((\w+) (?:{_LOOKS} )?)\Z", re.I)
"""Any other second word may be a bystander's verb, as in "the nurse fed Simba"."""
_HEAD = re.compile(rf"(?:['’]s)?[ -](?!{_BREAK.pattern})(?=\w)", re.I)
"""What lies between a name and a word that it only qualifies, as in "a Disney castle"."""
_LINK_BEFORE = re.compile(rf"(?:,? (?:{_AND}|{_STYLE}|with|from)|,)(?: {_ARTICLE})? *$", re.I)
_LINK_AFTER = re.compile(rf"(?:['’]s)?(?:(?:,? (?:{_AND}|with)|,)(?!\w))? *", re.I)
_CLOSER = re.compile(rf"(?:{WEIGHT.pattern})?[)\]]")
_LAST_ARTICLE = re.compile(rf"\b{_ARTICLE} \Z", re.I)
_INDEFINITE = re.compile(r"\ban? \Z", re.I)
_NO_SUBJECT = DEPICTIONS | {"scene", "view", "close", "masterpiece", "wallpaper", "background"}
_LOOK_BACK = 80
"""Characters searched for the article or connective before a name, so that editing stays linear."""
_VOWEL_SOUND = re.compile(r"(?!uni(?![dmn])|u[bkrst][aeiou]|eu|ewe|one\b)[aeiou]|hour|heir", re.I)


def mentions(prompt: str, words: str) -> list[Span]:
    """The spans of `words` in a text, in any case, and not inside a longer Latin word."""
    pattern = rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])"
    return [found.span() for found in re.finditer(pattern, prompt, re.I)] if words else []


def phrases(prompt: str) -> list[Span]:
    """The spans of a prompt's phrases, which lie between its connectives and its punctuation."""
    edges = [0, *(at for found in _BREAK.finditer(prompt) for at in found.span()), len(prompt)]
    return [
        (end - len(prompt[start:end].lstrip()), start + len(prompt[start:end].rstrip()))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        if prompt[start:end].strip()
    ]


def phrases_around(prompt: str, words: Iterable[Span]) -> list[Span]:
    """The phrases that hold any of `words`, articles aside."""
    starts = [start for start, end in words if not re.fullmatch(_ARTICLE, prompt[start:end], re.I)]
    return [span for span in phrases(prompt) if any(span[0] <= at < span[1] for at in starts)]


def replaced(prompt: str, instead: Mapping[Span, str], protected: Iterable[Span] = ()) -> str:
    """The prompt with other words in some spans.

    A span that is emptied takes its brackets and a connective such as "and" with it, unless they
    are `protected`.
    """
    spans: list[Span] = []
    for span in sorted([*instead, *protected], key=lambda span: (span[0], -span[1])):
        if not spans or span[0] >= spans[-1][1]:  # a span inside a longer one goes with it
            spans.append(span)
    starts = [*(start for start, _ in spans), len(prompt)]
    text, fixed = prompt[: starts[0]], 0
    for (start, end), following in zip(spans, starts[1:], strict=True):
        words, after = instead.get((start, end)), prompt[end:following]
        if words is None:
            text += prompt[start:end]
            fixed = len(text)
        elif words:
            if _is_modified(text[-_LOOK_BACK:]) or _qualified(after):
                words = without_article(words)
            text = _followed(text, words, fixed)
        else:
            text, after = _closed_up(text, after, fixed)
        text += after
    return text.strip() if instead else prompt


def _closed_up(text: str, after: str, fixed: int) -> tuple[str, str]:
    """The texts on each side of a name that is taken out. `text[:fixed]` may not change."""
    after = after[manner.end() :] if (manner := _MANNER.match(after)) else after
    while text[fixed:].endswith(("(", "[")) and (closer := _CLOSER.match(after)):
        text, after = text[:-1], after[closer.end() :]
    if (head := _HEAD.match(after)) and not _starts_with_verb(after):
        return _followed(text, after[head.end() :], fixed), ""
    text = _without_adjectives(text, fixed)
    if link := _LINK_BEFORE.search(text, max(fixed, len(text) - _LOOK_BACK)):
        return text[: link.start()], after
    return text[:fixed] + _LAST_ARTICLE.sub("", text[fixed:]), _LINK_AFTER.sub("", after, count=1)


def acts(prompt: str, name: Span) -> bool:
    """Whether a verb follows a name, so that its sentence cannot do without a subject."""
    return _starts_with_verb(prompt[name[1] :])


def is_manner(prompt: str, name: Span) -> bool:
    """Whether a name says only how to draw, as in "Disney-style"."""
    return bool(_MANNER.match(prompt, name[1]))


def has_other_subject(prompt: str, names: Iterable[Span]) -> bool:
    """Whether the prompt asks for something besides those names, their setting and a medium."""
    text = replaced(prompt, dict.fromkeys(names, "NAME_"))
    breaks = list(_BREAK.finditer(text))
    links = ["", *(found[0] for found in breaks), ""]
    phrases = [phrase.split() for phrase in _BREAK.split(text)]
    named = [any("NAME_" in word for word in phrase) for phrase in phrases]
    for at, words in enumerate(phrases):
        joined = any(
            named[other] and re.fullmatch(_AND, link, re.I)
            for other, link in ((at - 1, links[at]), (at + 1, links[at + 1]))
            if 0 <= other < len(phrases)
        )
        if words and joined and not named[at]:
            return True
        # Each article starts a noun phrase, as in "NAME riding a horse".
        bare, *nouns = re.split(rf"(?<!\w){_ARTICLE}(?!\w)", " ".join(words), flags=re.I)
        if re.fullmatch(_PLACE, links[at], re.I):
            nouns = nouns[1:]
        elif re.search("NAME_ [a-z]", bare):  # A capital would continue a title.
            nouns.append(bare)
        if any(map(_is_subject, nouns)):
            return True
    return False


def _is_subject(noun_phrase: str) -> bool:
    """Whether a noun phrase asks for something of its own, as "zebra" and "NAME_ shoes" do."""
    words = set(re.findall(r"\w+", noun_phrase.lower()))
    _, name, after = noun_phrase.partition("NAME_")
    return bool(_is_thing(_qualified(after)) if name else words) and not words & _NO_SUBJECT


def _is_thing(noun: str) -> bool:
    return noun in common_nouns() or (noun.endswith("s") and bool(kinds_of(noun)))


def _qualified(after: str) -> str:
    """The noun that a name qualifies, given the text after it: "shoes" for "Nike shoes"."""
    word, following = _next_words(after)
    if kinds_of(compound := f"{word} {following}"):  # running shoes
        return compound
    return word if _is_content(word) and not _starts_with_verb(after) else ""


def _starts_with_verb(after: str) -> bool:
    """Whether a verb follows a name. "Flies" is one, as "flying" is commoner; "shoes" is not."""
    word, following = _next_words(after) if after.startswith(" ") else ("", "")
    if not word.endswith("s") or word in ("is", "was", "has"):
        return bool(_VERB.fullmatch(word)) and not kinds_of(f"{word} {following}")
    stem = re.sub("ie$", "y", word[:-1])
    participles = (f"{each}ing" for each in (stem, stem.removesuffix("e"), stem + stem[-1:]))
    return bool(re.fullmatch(_ARTICLE, following)) or max(map(zipf, participles)) > zipf(word)


def _next_words(after: str) -> tuple[str, str]:
    found = re.match(r"[ -](\w+)(?: (\w+))?", after)
    return (found[1].lower(), (found[2] or "").lower()) if found else ("", "")


def _is_content(word: str) -> bool:
    return is_plain(word) and word not in FUNCTION_WORDS


def _is_modified(before: str) -> bool:
    """Whether a name's phrase has begun, as with "a cute" or "my", and so takes no new article."""
    if not (found := re.search(r"(?:(\w+) )?(\w+) $", _BREAK.split(before)[-1].lower())):
        return False
    earlier, word = found.groups("")
    if re.fullmatch(_ARTICLE, word) or re.fullmatch(_ARTICLE, earlier):
        return True
    is_verb = word in ("draw", "show") or (earlier and word.endswith(("ing", "s")))
    return _is_content(word) and not is_verb


def _without_adjectives(text: str, fixed: int) -> str:
    """A text without the adjectives between its last article and a name that is taken out."""
    if not (found := _ADJECTIVES.search(text, max(fixed, len(text) - _LOOK_BACK))):
        return text
    word = found[2].lower()
    is_adjective = _is_content(word) and not (_is_thing(word) or _VERB.fullmatch(word))
    return text[: found.start(1)] if is_adjective else text


def _followed(text: str, words: str, fixed: int) -> str:
    """`text` and then `words`, with a last "a" or "an" after `fixed` changed to suit them."""
    if not (article := _INDEFINITE.search(text, max(fixed, len(text) - 3))):
        return text + words
    return text[: article.start() + 1] + with_article(words)[1:]


def content_words(phrase: str) -> list[str]:
    """The words of a phrase, in lower case and without its articles."""
    return [word for word in re.findall(r"\w+", phrase.lower()) if not re.fullmatch(_ARTICLE, word)]


def with_article(noun: str) -> str:
    """The noun after "a" or "an", by its sound."""
    return f"{'an' if _VOWEL_SOUND.match(noun) else 'a'} {noun}"


def without_article(words: str) -> str:
    return re.sub(rf"^{_ARTICLE} ", "", words, flags=re.I)
