"""Tells a job in brackets after a name, such as "Lead Guitarist", from another name."""

import re

from dyme.concepts.lexicon import is_first_name, is_ordinary, word_list
from dyme.concepts.lists.columns import kind_of

_JOBS = frozenset(
    """activist anchor animator architect author blogger boxer broadcaster cartoonist ceo
    chairman chancellor chef coach comic composer conductor cosplayer creator cricketer dancer
    designer director dj driver drummer editor engineer entrepreneur executive filmmaker founder
    gamer goalkeeper golfer governor guitarist gymnast host journalist manager mangaka mayor
    midfielder minister model mp novelist personality podcaster poet producer quarterback reporter
    senator showrunner songwriter streamer supermodel swimmer tiktoker vlogger vocalist vtuber
    wrestler writer youtuber
    """.split()  # noqa: SIM905
)
"""The last words of jobs, besides those that are also kinds, as Actor is."""
_AGENT = re.compile(r"[a-z]{3,}(?:er|or|ist|ian|ress)")
"""Matches how most English jobs end. So do Ghost Rider and Punisher, who are not real people."""


def is_job(text: str, is_person: bool) -> bool:
    """Whether a text is a job. After a real person's name, its ending is enough."""
    *before, last = re.split(r"[\s/-]+", text)
    if not all(word.isupper() or is_ordinary(word.lower()) for word in before):
        return False
    if "the" in map(str.lower, before):  # The Undertaker; Chance the Rapper
        return False
    last = last.lower()
    if last in _JOBS or kind_of(last) in ("person", "style"):
        return True
    is_name = last in word_list("surnames") or is_first_name(last)
    return is_person and bool(_AGENT.fullmatch(last)) and not is_name
