"""Cuts a prompt into the sentences and phrases that are compared with listed descriptions.

An embedding of the whole blurs its subjects together, and stops at the embedder's token limit.
"""

import re
from collections.abc import Iterator
from itertools import groupby

_WORD = re.compile(r"[^\W_]{1,24}(?:['’-][^\W_]{1,24}){0,3}|[,.;:!?|()\[\]\n]")
_JOIN = re.compile(
    "and|or|with|[io]n|at|by|beside|near|next|to|under|over|behind|while|as|who|that|is|are"
)
_FILLER = re.compile("an?|the|some|one|two|of|photo|picture|image")
_ACTION = re.compile(r" (?=\w+ing (?:an?|the) )", re.I)
_PHRASE_WORDS, _SENTENCE_WORDS, _MAX_PHRASES = 10, 32, 60
"""The most words in a phrase and in a sentence, and the most phrases that a prompt is cut into."""


def words_of(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word[0].isalnum()]


def is_filler(word: str) -> bool:
    return bool(_FILLER.fullmatch(word))


def is_one_noun(passage: str) -> bool:
    return sum(not is_filler(word) for word in words_of(passage)) < 2


def sentences(prompt: str) -> list[str]:
    """The whole prompt or, if it is long, overlapping pieces that cover it."""
    spans = [word.span() for word in _WORD.finditer(prompt) if word[0][0].isalnum()]
    starts = range(0, max(1, len(spans) - _SENTENCE_WORDS // 2), _SENTENCE_WORDS // 2)
    pieces = (spans[start : start + _SENTENCE_WORDS] for start in starts)
    return list(dict.fromkeys(prompt[piece[0][0] : piece[-1][1]] for piece in pieces if piece))


def phrases(prompt: str) -> list[str]:
    """A prompt's phrases, and each run of two or three of them: "a zebra", "a zebra and a lion"."""
    spans = list(_phrase_spans(prompt))
    step = -(-len(spans) // _MAX_PHRASES) or 1  # a long prompt gets longer phrases, not more
    groups = [spans[start : start + step] for start in range(0, len(spans), step)]
    sizes = (1, 2, 3) if step == 1 else (1, 2)
    runs = (groups[start : start + size] for size in sizes for start in range(len(groups)))
    return list(dict.fromkeys(prompt[run[0][0][0] : run[-1][-1][1]] for run in runs))


def part_spans(passage: str) -> Iterator[tuple[int, int]]:
    """A passage's phrases, cut again before an action: "a mouse", "chasing a zebra"."""
    for start, end in _phrase_spans(passage):
        for action in _ACTION.finditer(passage, start, end):
            yield start, action.start()
            start = action.end()
        yield start, end


def _phrase_spans(prompt: str) -> Iterator[tuple[int, int]]:
    def is_break(word: re.Match[str]) -> bool:
        return bool(_JOIN.fullmatch(word[0].lower())) or not word[0][0].isalnum()

    for skip, group in groupby(_WORD.finditer(prompt), is_break):
        words = [] if skip else list(group)
        for start in range(0, len(words), _PHRASE_WORDS):
            yield words[start].start(), words[start : start + _PHRASE_WORDS][-1].end()
