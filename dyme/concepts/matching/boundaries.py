"""Word boundaries in scripts that do not mark them with spaces: 毛球 is not in 羽毛球."""

import re
import unicodedata
from functools import lru_cache
from itertools import accumulate

from dyme.concepts.lexicon import zipf
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import is_unspaced

_CONTEXT_CHARS = 12
"""The characters of context on each side of a name that are given to the word segmenter."""
_HANGUL_BEFORE, _HANGUL_AFTER = re.compile("[가-힣]*$"), re.compile("[가-힣]*")
_KOREAN_PARTICLES = re.compile(
    "(?:에게|한테|에서|처럼|같[은이]|보다|부터|까지|으로|하고|입니다|예요|이다|라는|[이가은는을를의에와과랑도만로들님씨야]){1,3}"
)
_HIRAGANA = re.compile("[ぁ-ゖー]+")


def at_word_boundaries(prompt: TokenizedPrompt, hit: TermHit) -> TermHit:
    """Lower a hit's confidence if it is in an unspaced script and may lie inside another word."""
    text = prompt.text
    if not is_unspaced(text[hit.start]):
        return hit
    before, name, after = (
        unicodedata.normalize("NFKC", piece)
        for piece in (
            text[max(0, hit.start - _CONTEXT_CHARS) : hit.start],
            text[hit.start : hit.end],
            text[hit.end : hit.end + _CONTEXT_CHARS],
        )
    )
    if hit.fit == Fit.GLUED:
        word = prompt.words[hit.first]
        confidence = _in_katakana(text[word.start : hit.start], name, text[hit.end : word.end], hit)
    elif "가" <= name[0] <= "힣":
        confidence = _in_korean(
            _HANGUL_BEFORE.findall(before)[0], name, _HANGUL_AFTER.findall(after)[0]
        )
    elif _HIRAGANA.fullmatch(name) and len(name) < 4 and name not in hit.term.source:
        # Two or three syllables, listed in katakana, spell many a native word.
        confidence = min(_by_icu(before, name, after), Confidence.CANDIDATE)
    else:
        confidence = _by_icu(before, name, after)
    return hit._replace(confidence=min(hit.confidence, confidence))


def _in_katakana(before: str, name: str, after: str, hit: TermHit) -> Confidence:
    """Score a name in a run of katakana: ヨーダ is in ベビーヨーダ, エルサ not in エルサレム."""
    known = zipf(unicodedata.normalize("NFKC", before + name + after), "ja") > 0
    rests = (unicodedata.normalize("NFKC", rest) for rest in (before, after) if rest)
    among_words = all(len(rest) > 2 and zipf(rest, "ja") >= 3 for rest in rests)
    if len(name) >= 5 and (among_words or not known):
        return Confidence.SURE
    if len(name) < 3 or hit.term.form != Form.WHOLE or (known and not among_words):
        return Confidence.NO
    return Confidence.SURE if among_words and not known else Confidence.CANDIDATE


def _in_korean(before: str, name: str, after: str) -> Confidence:
    """Score a name inside a Korean word, which may have particles or other nouns joined to it."""
    ends = not after or bool(_KOREAN_PARTICLES.fullmatch(after))
    if not before and not after:
        return Confidence.SURE
    longer = (before + name + after[:size] for size in range(not before, len(after) + 1))
    if any(zipf(word, "ko") for word in longer):
        return Confidence.NO
    if not before and ends:
        return Confidence.SURE
    starts = not before or (len(before) > 1 and zipf(before, "ko") > 0)
    ends |= any(zipf(after[:size], "ko") for size in range(2, len(after) + 1))
    if len(name) < 3:
        return Confidence.CANDIDATE if starts and ends and len(name) > 1 else Confidence.NO
    return Confidence.SURE if starts and ends else Confidence.CANDIDATE


def _by_icu(before: str, name: str, after: str) -> Confidence:
    """Score a name in Chinese, Japanese or Thai by whether ICU puts word breaks at its ends."""
    cuts = _word_breaks(before + name + after)
    start, end = len(before), len(before) + len(name)
    if start in cuts and end in cuts:
        return Confidence.SURE
    chinese = "CJK" in unicodedata.name(name[0], "")
    long = len(name) >= (3 if chinese else 5)
    if any(start < cut < end for cut in cuts):
        return Confidence.SURE if long else Confidence.CANDIDATE
    return Confidence.CANDIDATE if long or (chinese and len(name) > 1) else Confidence.NO


@lru_cache(maxsize=256)
def _word_breaks(text: str) -> frozenset[int]:
    from icu4py.breakers import WordBreaker  # slow to import, and most prompts never need it

    words = WordBreaker(text.encode(errors="replace").decode(), "und")
    return frozenset(accumulate(map(len, words), initial=0))
