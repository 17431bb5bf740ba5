"""Whether a stored image is still covered, as the resolver changes its mind."""

from dyme.concepts.resolution import Resolution
from dyme_adapters.release import StandIn
from dyme_service.jobs.coverage import Coverage
from dyme_service.jobs.params import GenerationParams
from tests.erasure.planner import Planner
from tests.service.records import upload


def test_a_new_candidate_withholds_no_image_and_a_new_member_does(components):
    params, before = GenerationParams("stephen at a desk"), components.policies.current()
    coverage = Coverage.of(before.resolve(params.prompt, "acme"), before)
    upload(components, "name,kind\nStephen Hawking,person\n")
    assert components.policies.current().resolve(params.prompt, "acme").candidates
    assert coverage.holds(params, "acme", components.policies.current())
    upload(components, "name,aliases,kind\nStephen Hawking,Stephen,person\n")
    assert not coverage.holds(params, "acme", components.policies.current())


def test_an_image_drawn_without_descriptions_is_checked_again_under_the_same_policy(components):
    upload(components)
    policy = components.policies.current()
    for prompt, covered in (("Simba", False), ("a zebra", True)):
        coverage = Coverage.of(Resolution(prompt, complete=False), policy)
        assert coverage.holds(GenerationParams(prompt), "acme", policy) == covered


def test_an_image_of_a_stand_in_is_not_covered_once_that_is_listed(components):
    upload(components, "name\nSimba\n")
    params, before = GenerationParams("Simba"), components.policies.current()
    plan = Planner(before.hierarchy, {"simba": {"stand_in": StandIn("an anchor")}})("Simba")
    coverage = Coverage.of(before.resolve("Simba", "acme"), before, [plan])
    for name, covered in (("Kite", True), ("Anchor", False)):
        upload(components, f"name\n{name}\n")
        assert coverage.holds(params, "acme", components.policies.current()) == covered


def test_an_image_is_not_covered_once_a_name_that_its_edit_formed_is_refused(components):
    upload(components, "name,substitute\nKovu,Nala\nNala,\n")
    params, before = GenerationParams("Kovu"), components.policies.current()
    plan = Planner(before.hierarchy)("Kovu")
    coverage = Coverage.of(before.resolve("Kovu", "acme"), before, [plan])
    for name, covered in (("Kite", True), ("Nala", False)):
        upload(components, f"name,action\n{name},refuse\n")
        assert coverage.holds(params, "acme", components.policies.current()) == covered
