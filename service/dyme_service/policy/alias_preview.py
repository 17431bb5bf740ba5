"""The dry run of an alias: what it would do, found without changing anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_service.policy.licences import Licence, Licences
from dyme_service.policy.notices.preview import RECENT_PROMPTS, Reach, by_names
from dyme_service.policy.reviews import Reviews
from dyme_service.policy.risk import Risk
from dyme_service.policy.snapshot import with_aliases


@dataclass(frozen=True)
class AliasPreview:
    concept: str
    alias: str
    context: bool
    risky: tuple[Risk, ...]
    needs_consent: bool
    recent_prompts: Reach
    """The recent prompts that do not invoke the concept today, and would."""
    matches_prompt: bool
    """Whether the review's own prompt would invoke the concept."""
    touched: tuple[Concept, ...]
    licences: tuple[Licence, ...]
    """The active licences for what it touches."""


@dataclass(frozen=True)
class AliasPreviews:
    reviews: Reviews
    licences: Licences
    recent_prompts: Callable[[int], Sequence[str]]

    def of(self, review_id: str, text: str | None = None, context: bool = False) -> AliasPreview:
        review = self.reviews.get(review_id)
        alias = self.reviews.propose(review, text, context)
        alias.check(accept_risks=True)
        id, listed = alias.concept.id, alias.scope.hierarchy
        # No name outside the concept's brand bears on whether it is invoked.
        brand = Hierarchy(listed.under(id.partition("/")[0]))
        before, after = by_names(brand), by_names(brand, with_aliases(brand, alias.listing))
        licences = {each.id: each for c in alias.touched for each in self.licences.covering(c.id)}
        return AliasPreview(
            id,
            alias.text,
            context,
            alias.risks,
            alias.needs_consent,
            Reach.of(
                self.recent_prompts(RECENT_PROMPTS),
                lambda prompt: (id,) if id in after(prompt) and id not in before(prompt) else (),
            ),
            matches_prompt=id in after(review.prompt),
            touched=alias.touched,
            licences=tuple(licences.values()),
        )
