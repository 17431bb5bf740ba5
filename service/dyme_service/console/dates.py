"""The moment that a form's day and time fields stand for."""

from datetime import UTC, date, datetime, time

from dyme_service.errors import Invalid


def moment_of(param: str, day: str, clock: str) -> datetime | None:
    """Parse a form's day and time as UTC. A day with no time starts at midnight."""
    if not day and not clock:
        return None
    try:
        return datetime.combine(date.fromisoformat(day), time.fromisoformat(clock or "00:00"), UTC)
    except ValueError:
        message = f"{param} needs a day such as 2030-01-31, and may have a time such as 09:00."
        raise Invalid(param, message) from None
