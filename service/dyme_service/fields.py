"""Validates labels, dates and concept names for the API, the console and the command line."""

from datetime import UTC, date, datetime, time

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.errors import quoted
from dyme_service.db.schema import in_utc, storable
from dyme_service.errors import Invalid

MAX_LABEL_CHARS = 200
"""The longest tenant, key name, reference, claimant, alias or file name that is stored."""


def label(param: str, text: str, *, required: bool = False) -> str:
    text = text.strip()
    if required and not text:
        raise Invalid(param, f"{param} must not be empty.")
    if len(text) > MAX_LABEL_CHARS:
        raise Invalid(param, f"{param} must be at most {MAX_LABEL_CHARS} characters.")
    if storable(text) != text:
        raise Invalid(param, f"{param} holds a NUL or half a character. Type it again.")
    return text


def moment(param: str, value: datetime) -> datetime:
    # The first and last years have moments that UTC, or the database's zone, cannot express.
    within(f"The year of {param}", value.year, 1900, 9998, param=param)
    return in_utc(value)


def moment_of(param: str, day: str, clock: str, default: str = "00:00") -> datetime | None:
    """Parse a form's day and time fields as UTC. A day with no time takes the `default` time."""
    if not day and not clock:
        return None
    try:
        typed = datetime.combine(date.fromisoformat(day), time.fromisoformat(clock or default), UTC)
    except ValueError:
        message = f"{param} needs a day such as 2030-01-31, and may have a time such as 09:00."
        raise Invalid(param, message) from None
    return moment(param, typed)


def within(what: str, value: int, least: int, most: int, *, param: str = "") -> None:
    if not least <= value <= most:
        raise Invalid(param or what, f"{what} must be from {least} to {most}.")


def one_concept(param: str, hierarchy: Hierarchy, name: str) -> Concept:
    """Find the listed concept with this id or name. Raises if there is none, or several."""
    found = (hierarchy[name],) if name in hierarchy else hierarchy.find(name)
    shown = storable(name[:MAX_LABEL_CHARS])
    if not found:
        part = name.casefold()
        fuller = [each.name for each in hierarchy.values() if part and part in each.name.casefold()]
        advice = f"Did you mean {quoted(fuller)}?" if fuller else "Give a listed name, or its id."
        raise Invalid(param, f'"{shown}" is not listed. {advice}')
    if len(found) > 1:
        ids = ", ".join(concept.id for concept in found[:5])
        raise Invalid(param, f'Several concepts are called "{shown}". Give an id: {ids}.')
    return found[0]
