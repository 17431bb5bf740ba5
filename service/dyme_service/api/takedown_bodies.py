"""A notice, its dry run and its timeline, as the API shows them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from dyme.concepts.concept import Action, Reference
from dyme_adapters.release import Entry
from dyme_service.evidence.timeline import Timeline
from dyme_service.policy.notices.notice import Notice, NoticeKind, NoticeStatus
from dyme_service.policy.notices.preview import Preview, Reach
from dyme_service.policy.risk import Risk
from dyme_service.releases.history import Publication
from dyme_service.releases.status import ConceptStatus, ConceptStatuses, State


class TakedownConcept(BaseModel):
    id: str
    name: str
    state: State
    problem: str | None = Field(description="Why it has no adapter, or no better one.")
    action: Action
    pictures: list[Reference]

    @classmethod
    def of(cls, status: ConceptStatus) -> Self:
        concept = status.concept
        listed = {name: getattr(concept, name) for name in ("id", "name", "action", "pictures")}
        return cls(state=status.state, problem=status.problem, **listed)


class Takedown(BaseModel):
    id: str
    policy_version: int = Field(description="The one that its upload made.")
    status: NoticeStatus
    kind: NoticeKind
    action: Action = Field(description="`refuse` if it was given for the whole notice.")
    reference: str
    claimant: str
    filename: str
    digest: str = Field(description="The SHA-256 of the file.")
    received_at: datetime
    received_by: str
    effective_at: datetime
    ended_at: datetime | None
    replaces: str | None
    replaced_by: str | None
    concepts: list[TakedownConcept] = Field(description="Its unit concepts.")
    warnings: list[str]

    @classmethod
    def of(cls, notice: Notice, statuses: ConceptStatuses) -> Self:
        concepts = [TakedownConcept.of(statuses.of(leaf)) for leaf in notice.hierarchy.leaves]
        return cls(concepts=concepts, **vars(notice))


class DryRun(BaseModel):
    dry_run: Literal[True] = True
    id: None = None
    policy_version: int = Field(description="The one in force: a dry run makes none.")
    concepts: list[TakedownConcept] = Field(description="As the upload would leave them.")
    new: list[str]
    covered: list[str] = Field(description="Already in force.")
    lifted: list[str] = Field(description="What an amendment would stop covering.")
    risky: list[Risk]
    recent_prompts: Reach
    warnings: list[str]

    @classmethod
    def of(cls, preview: Preview, statuses: ConceptStatuses) -> Self:
        ids = {n: [c.id for c in getattr(preview, n)] for n in ("new", "covered", "lifted")}
        concepts = [TakedownConcept.of(status) for status in statuses.after_upload(preview)]
        return cls.model_validate(vars(preview) | ids | {"concepts": concepts})


class ConceptTimeline(TakedownConcept):
    erased_at: datetime | None
    adapter: Entry | None
    publications: list[Publication]


class TakedownTimeline(BaseModel):
    id: str
    received_at: datetime
    effective_at: datetime
    erased_at: datetime | None = Field(description="When the last of its concepts was erased.")
    ended_at: datetime | None
    fingerprint: str
    concepts: list[ConceptTimeline] = Field(description="Every node, brands and series too.")

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        concepts = [
            ConceptTimeline(
                **vars(TakedownConcept.of(history.status)),
                erased_at=history.erased_at,
                adapter=history.status.adapter,
                publications=list(history.publications),
            )
            for history in timeline.concepts
        ]
        facts = {
            "erased_at": timeline.erased_at,
            "fingerprint": timeline.statuses.release.fingerprint,
        }
        return cls.model_validate(vars(timeline.notice) | facts | {"concepts": concepts})
