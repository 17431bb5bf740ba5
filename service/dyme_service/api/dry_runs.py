"""What an upload or a withdrawal would do, as the API shows it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from dyme_service.api.takedown_bodies import TakedownConcept
from dyme_service.policy.notices.difference import RuleKind
from dyme_service.policy.notices.effect import DatedRule, Effect
from dyme_service.policy.notices.preview import Preview, PromptMatches, Risk
from dyme_service.releases.status import ConceptStatuses


class RuleChange(BaseModel):
    """One way of matching a concept that a change would add or take away."""

    concept: str
    name: str
    kind: RuleKind
    text: str = Field(description="The words, picture or tenant that it turns on.")
    since: datetime | None = Field(description="Null for at once.")
    until: datetime | None = Field(description="The date to which it is only put off, if it is.")

    @classmethod
    def of(cls, rule: DatedRule) -> Self:
        return cls(**vars(rule) | {"concept": rule.concept.id, "name": rule.concept.name})


class EndedNotice(BaseModel):
    id: str
    at: datetime | None = Field(description="Null for at once.")


class WithdrawalDryRun(BaseModel):
    dry_run: Literal[True] = True
    policy_version: int = Field(description="The one in force: a dry run makes none.")
    lifted: list[str] = Field(
        description="The unit concepts whose names would stop matching, or never start to."
    )
    losses: list[RuleChange] = Field(description="All that would match less, and from when.")
    ends: list[EndedNotice] = Field(description="The notices that it would end.")

    @staticmethod
    def of_effect(effect: Effect) -> "WithdrawalDryRun":
        return WithdrawalDryRun(
            policy_version=effect.before.version,
            lifted=[concept.id for concept in effect.lifted],
            losses=[*map(RuleChange.of, effect.losses)],
            ends=[
                EndedNotice(id=n.id, at=None if n.ended_at == effect.now else n.ended_at)
                for n in effect.ended
            ],
        )


class DryRun(WithdrawalDryRun):
    id: None = None
    repeats: str | None = Field(
        description="The notice that has this file, so nothing would change."
    )
    scheduled: bool = Field(description="Whether its notice would wait for a date.")
    concepts: list[TakedownConcept] = Field(description="As the upload would leave them.")
    new: list[str]
    covered: list[str] = Field(description="Their names match already.")
    gains: list[RuleChange] = Field(description="What would match more, besides the new concepts.")
    interrupted: list[str] = Field(description="Erased now, and blocked until they are trained.")
    risky: list[Risk]
    recent_prompts: PromptMatches
    warnings: list[str]

    @classmethod
    def of(cls, preview: Preview, statuses: ConceptStatuses) -> Self:
        notice, after = preview.notice, statuses.after(preview)
        return cls(
            **vars(cls.of_effect(preview.effect)),
            repeats=notice.id if notice.repeated else None,
            scheduled=notice.status == "scheduled",
            concepts=[TakedownConcept.of(after.of(leaf)) for leaf in notice.hierarchy.leaves],
            new=[concept.id for concept in preview.new],
            covered=[*preview.covered],
            gains=[*map(RuleChange.of, preview.gains)],
            interrupted=[concept.id for concept in statuses.interrupted(after, notice.hierarchy)],
            risky=[*preview.risky],
            recent_prompts=preview.recent_prompts,
            warnings=[*notice.warnings],
        )
