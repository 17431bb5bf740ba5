"""Groups the matching rules that a notice would add or remove into rows for the preview pages."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from dyme_service.policy.notices.difference import RuleKind
from dyme_service.policy.notices.effect import DatedRule

RULE_LABELS: dict[RuleKind, tuple[str, str]] = {
    "name": ("Concepts that are not covered", "Concepts that stay covered"),
    "group": ("Brand and series names that do not match", "Brand and series names that match"),
    "own": (
        "Matched only as another listed name",
        "Listed by itself, where it was matched as another name",
    ),
    "alias": ("Other names that do not match", "Other names that match"),
    "anywhere": (
        "Names that count only beside another from their brand",
        "Names that count by themselves",
    ),
    "phrase": ("Phrases in which the name does not count", "Phrases in which the name counts"),
    "ancestor": ("Names that do not bring in what was under them", "Names that bring in more"),
    "description": ("Descriptions that are not recognised", "Descriptions that are recognised"),
    "always": ("Erased only when asked for", "Erased from every picture"),
    "refuse": ("Erased instead of refused", "Refused instead of erased"),
    "refuse_group": ("", "Brand and series names that are refused, as a row under them is"),
    "picture": ("Reference pictures that are dropped", "Reference pictures that are added"),
    "licence": ("", "Erased despite a licence, which does not cover this listing of the name"),
}
"""For each kind of matching rule, its row's heading when it is lost and when it is gained."""


@dataclass(frozen=True)
class RuleRow:
    """A row of a preview: the matching rules of one kind that change on the same date."""

    kind: RuleKind
    label: str
    since: datetime | None
    until: datetime | None
    names: list[str]

    @property
    def lifts(self) -> bool:
        """Whether this row of losses lists concepts that would permanently stop being erased."""
        return self.kind == "name" and not self.until


def rule_rows(rules: Iterable[DatedRule], gained: bool = False) -> list[RuleRow]:
    grouped = defaultdict[tuple[RuleKind, datetime | None, datetime | None], dict[str, None]](dict)
    for rule in rules:
        grouped[rule.kind, rule.since, rule.until][_item(rule)] = None
    rows = (
        RuleRow(kind, RULE_LABELS[kind][gained], since, until, [*items])
        for (kind, since, until), items in grouped.items()
    )
    return sorted(rows, key=lambda row: [*RULE_LABELS].index(row.kind))


def _item(rule: DatedRule) -> str:
    name = rule.concept.name
    if rule.kind == "own":
        return f"{name} (as “{rule.text}”)"
    if rule.kind == "licence":
        return f"{name} (for {rule.text})"
    return name if rule.text in ("", name) else f"“{rule.text}” ({name})"
