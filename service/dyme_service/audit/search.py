"""Builds the SQL that searches the audit log's entries, and their subjects' names, by words."""

import json
import re
from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, and_, case, exists, func, or_, select, union_all

from dyme.concepts.concept import slug
from dyme_service.db.tables import audit, keys, licences, notice_files, notices, reviews

ALIAS_IN_CONTEXT = exists().where(
    notice_files.c.notice_id == reviews.c.notice_id,
    notice_files.c.listing.contains('"context_aliases": [', autoescape=True),
)
"""Whether the alias that was added from a review counts only beside a related name."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(?<!\S)(?:(?P<day>\d\d?)\s+)?"
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
    r"(?:\s+(?P<year>\d{4}))?,?(?:\s+(?P<time>\d\d:\d\d(?::\d\d)?))?(?:\s+UTC)?(?!\S)",
    re.IGNORECASE | re.ASCII,
)
"""A date as the console shows it, "2 Jan 2030, 09:00:05 UTC", or a part of one."""

_scope = case((ALIAS_IN_CONTEXT, ", in context only"), else_="")
_alias = "“" + reviews.c.alias + "” for " + reviews.c.name + _scope
_list = func.coalesce(func.nullif(notices.c.reference, ""), notices.c.filename)
_claimant = func.coalesce(", from " + func.nullif(notices.c.claimant, "", type_=_list.type), "")

SUBJECTS = union_all(
    select(licences.c.id, (licences.c.name + " for " + licences.c.tenant).label("label")),
    select(reviews.c.id, _alias).filter_by(status="aliased"),
    select(reviews.c.id, reviews.c.name).where(reviews.c.status != "aliased"),
    select(reviews.c.notice_id, _alias).filter_by(status="aliased"),
    select(notices.c.id, _list + _claimant).filter_by(kind="list"),
    select(keys.c.id, keys.c.name + " (" + keys.c.role + ", " + keys.c.tenant + ")"),
).subquery()
"""A subquery with a readable label for each licence, review, notice and key id."""


def matching(text: str, titles: Mapping[str, str], names: Mapping[str, str]) -> ColumnElement[bool]:
    """Match audit entries by the words and dates in `text`. `names` is from `listed_names`."""
    conditions = []
    for date in _DATE.finditer(text):
        if date["day"] or date["year"]:  # "May" alone may be a name.
            month = MONTHS.index(date["month"][:3].lower()) + 1
            day = f"{date['year'] or '____'}-{month:02}-{date['day'] or '__':0>2}"
            on_day = audit.c.at.like(f"{day}T{date['time'] or ''}%")
            conditions.append(on_day | _has(date[0], titles, names))  # A name may read as a date.
            text = text.replace(date[0], " ", 1)
    return and_(*conditions, *(_has(word, titles, names) for word in text.split()))


def _has(word: str, titles: Mapping[str, str], names: Mapping[str, str]) -> ColumnElement[bool]:
    forms = {word, word.lower(), word.title(), slug(word)}  # SQLite folds only ASCII's case.

    def within(column: ColumnElement[str]) -> ColumnElement[bool]:
        return or_(*(column.icontains(form, autoescape=True) for form in forms))

    actions = [action for action, title in titles.items() if word.lower() in title.lower()]
    return or_(
        *map(within, audit.c["at", "actor", "action", "subject", "details"]),
        audit.c.action.in_(actions),
        audit.c.subject.in_(select(SUBJECTS.c.id).where(within(SUBJECTS.c.label))),
        _about_list_with(word, names),
    )


def _about_list_with(word: str, names: Mapping[str, str]) -> ColumnElement[bool]:
    """Match the entries of lists that have `word` in a name, and of amendments that ended one."""
    name = _folded(word.strip("/").rpartition("/")[2].partition("~")[0])  # An id's last name.
    lists = [id for id, listed in names.items() if name and name in listed]
    starts = audit.c.action.in_(("notice.received", "notice.effective"))
    amendments = select(notices.c.replaced_by).where(notices.c.id.in_(lists))
    return audit.c.subject.in_(lists) | (starts & audit.c.subject.in_(amendments))


def listed_names(tx: Connection, known: Mapping[str, str]) -> dict[str, str]:
    """Give each list's names and aliases as one text, by notice id. Those `known` are not read."""

    def read(id: str) -> str:
        listing = tx.scalar(select(notice_files.c.listing).filter_by(notice_id=id))
        concepts = json.loads(listing)["concepts"] if listing else ()
        names = {name for each in concepts for name in each["path"] + each.get("aliases", [])}
        return " ".join([*names, *map(_folded, names)])

    lists = tx.scalars(select(notices.c.id).filter_by(kind="list")).all()
    return {id: known.get(id) or read(id) for id in lists}


def _folded(name: str) -> str:
    """Reduce a name to the readable part of its id. Bare punctuation, such as "&", stays."""
    return slug(name).partition("~")[0] or name
