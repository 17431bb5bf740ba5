"""Which concepts a release still owes an adapter or a verdict. It needs no torch."""

from collections.abc import Callable, Mapping

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme.erasure.eligibility import eligibility, is_as_listed
from dyme.erasure.reuse import MIN_FAST_STEPS
from dyme_adapters.release import Entry, Release
from dyme_training.settings import Recipe, TrainSettings


def pending(
    listed: Mapping[str, Concept],
    release: Release,
    settings: TrainSettings,
    *,
    judged: bool = False,
) -> list[Concept]:
    """The concepts to train or, with a judge, to verify. A failed attempt is not repeated."""

    def settles(entry: Entry | None, concept: Concept) -> bool:
        if entry is None or not suits(entry, concept, settings.recipe):
            return False
        status = eligibility(entry, concept, settings.composition, judged=judged).status
        return status in ("passed", "failed") or (status == "unverified" and not judged)

    # A failed import says nothing of what training can do.
    attempted = {id: e for id, e in release.rejected.items() if e.recipe != "imported"}
    return [
        concept
        for id, concept in listed.items()
        if not settles(release.entries.get(id), concept) and not settles(attempted.get(id), concept)
    ]


def uncalibrated(
    listed: Mapping[str, Concept], release: Release, judge: str, steps: int
) -> list[Concept]:
    """Give the served concepts that the judge with this fingerprint has yet to measure.

    An adapter that passed with no bystander seen counts as not measured. So does one that was never
    tried at the `fast` speed, if the model's `steps` are enough to try it.
    """

    def measured(entry: Entry) -> bool:
        found, seen = entry.calibration, entry.verification
        blind = seen.status == "passed" and seen.lacks_bystanders
        untried = seen.fast is None and steps >= MIN_FAST_STEPS
        return bool(found and found.judge == judge) and not blind and not untried

    return [
        concept
        for id, concept in listed.items()
        if (entry := release.entries.get(id))
        and is_as_listed(entry, concept)
        and not measured(entry)
    ]


def with_listed_stand_in(hierarchy: Hierarchy, release: Release) -> list[Concept]:
    """The served concepts whose stand-in has since been listed, and must be chosen again."""
    is_listed = listed_words(hierarchy)
    return [
        hierarchy[id]
        for id, entry in release.entries.items()
        if entry.stand_in
        and id in hierarchy
        and is_listed(entry.stand_in.words)
        and is_as_listed(entry, hierarchy[id])
    ]


def listed_words(hierarchy: Hierarchy) -> Callable[[str], bool]:
    """A test of whether some words name a concept. The hierarchy keeps the answers."""
    answers = hierarchy.derived(_no_answers)

    def is_listed(words: str) -> bool:
        if words not in answers:
            answers[words] = Resolver(hierarchy, by_name_only=True).resolve(words).has_listed_name
        return answers[words]

    return is_listed


def _no_answers(hierarchy: Hierarchy) -> dict[str, bool]:
    return {}


def suits(entry: Entry, concept: Concept, recipe: Recipe) -> bool:
    """Whether an adapter makes training by `recipe` needless.

    Any adapter that is as listed does for `instant`, and an imported one does for every recipe.
    """
    made_well_enough = recipe in ("instant", entry.recipe) or entry.recipe == "imported"
    return made_well_enough and is_as_listed(entry, concept)
