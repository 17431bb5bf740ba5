"""Builds the SQL that searches the audit log's entries, and their subjects' names, by words."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, and_, func, or_, select, true, union_all

from dyme.concepts.concept import slug
from dyme_service.db.tables import audit, keys, licences, notices, reviews

_alias = "“" + reviews.c.alias + "” for " + reviews.c.name
_list = func.coalesce(func.nullif(notices.c.reference, ""), notices.c.filename)
_claimant = func.coalesce(", from " + func.nullif(notices.c.claimant, "", type_=_list.type), "")

SUBJECTS = union_all(
    select(licences.c.id, (licences.c.name + " for " + licences.c.tenant).label("label")),
    select(reviews.c.id, _alias).filter_by(status="aliased"),
    select(reviews.c.id, reviews.c.name).filter_by(status="dismissed"),
    select(reviews.c.notice_id, _alias).filter_by(status="aliased"),
    select(notices.c.id, _list + _claimant).filter_by(kind="list"),
    select(keys.c.id, keys.c.name + " (" + keys.c.role + ", " + keys.c.tenant + ")"),
).subquery()
"""A subquery with a readable label for each licence, review, notice and key id."""


def matching(text: str, titles: Mapping[str, str]) -> ColumnElement[bool]:
    """Match audit entries that have every word of `text`. `titles` has actions' display names."""
    return and_(true(), *(_has(word, titles) for word in text.split()))


def _has(word: str, titles: Mapping[str, str]) -> ColumnElement[bool]:
    def within(column: ColumnElement[str]) -> ColumnElement[bool]:
        forms = {word, word.lower(), word.title(), slug(word)}  # SQLite folds only ASCII's case.
        return or_(*(column.icontains(form, autoescape=True) for form in forms))

    actions = [action for action, title in titles.items() if word.lower() in title.lower()]
    return or_(
        *map(within, audit.c["at", "actor", "action", "subject", "details"]),
        audit.c.action.in_(actions),
        audit.c.subject.in_(select(SUBJECTS.c.id).where(within(SUBJECTS.c.label))),
    )
