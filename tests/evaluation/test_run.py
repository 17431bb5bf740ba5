"""Whole runs on the demo model, of a few images each."""

import json
import shutil
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import pytest

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.engine.engine import Engine
from dyme.engine.scheduler import Scheduler
from dyme.erasure.selection import Erasure
from dyme.errors import ConceptBlocked
from dyme.generator import Rules
from dyme.request import Request
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Release, Verification
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.tuning import Tuning, read_tuning
from dyme_training.evaluation.cache import ResultCache
from dyme_training.evaluation.evaluate import evaluate
from dyme_training.evaluation.methods import (
    EngineFactory,
    Guarded,
    ImageSpec,
    Method,
    ScopeResolver,
    always_on,
    composing,
    deleting,
    gateway,
    negating,
)
from dyme_training.evaluation.protocols import Counts, PromptTarget, cells, trials
from dyme_training.evaluation.report import html
from dyme_training.evaluation.runner import EvalRunner
from dyme_training.evaluation.scoring import score_method
from dyme_training.evaluation.study import Study
from dyme_training.evaluation.suites import name_only
from dyme_training.evaluation.trials import Cell, EvalScope

BRIEF = Tuning.model_validate({"paper": {"updates": 2, "batch": 4}})


def study(suite, methods, images=5, **more):
    settings = {"scorer": "detector", "tuning": read_tuning(None, "demo"), **more}
    return Study([suite], ["scope"], methods, counts=Counts(images), **settings)


def by_method(results):
    return {row.method: row for row in results.rows}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def results(ten, model, judge, out):
    methods = ["none", "dyme", "guarded", "delete", "always-on", "esd", "uce", "spm"]
    return evaluate(study(ten, methods), model, judge, out, Store(demo.STORE))


@pytest.fixture
def drawn(monkeypatch):
    """The prompts that any engine is given."""
    prompts, submit = [], Scheduler.submit

    def counting(scheduler, loaded, *turn):
        prompts.append(loaded.plan.request.prompt)
        return submit(scheduler, loaded, *turn)

    monkeypatch.setattr(Scheduler, "submit", counting)
    return prompts


def test_no_erasure_scores_as_a_failure(results):
    bare = by_method(results)["none"]
    assert (bare.leak.value, bare.harmonic.value) == (100, 0)
    assert bare.utility.value > 50


@pytest.mark.parametrize("method", ["dyme", "guarded", "delete", "always-on", "esd", "uce", "spm"])
def test_each_method_erases_and_keeps_the_rest(results, method):
    row = by_method(results)[method]
    assert row.leak.value <= 20
    assert row.utility.value >= by_method(results)["none"].utility.value - 20


def test_a_prompt_that_invokes_nothing_is_drawn_once_for_all_dynamic_methods(
    ten, model, tmp_path, drawn
):
    evaluate(study(ten, ["none", "dyme", "negative"], 2), model, None, tmp_path, Store(demo.STORE))
    (cell,) = cells(ten, "scope", Counts(2))
    spared = [trial.prompt for trial in cell.trials if trial.probe == "utility"]
    assert sorted(prompt for prompt in drawn if prompt in spared) == sorted(spared)
    assert len(drawn) == len(spared) + 3 * (len(cell.trials) - len(spared))


def test_a_finished_run_draws_nothing_again(ten, model, judge, out, results, drawn):
    again = evaluate(study(ten, list(results.titles)), model, judge, out, Store(demo.STORE))
    assert again.rows == results.rows
    assert not drawn


def test_the_run_of_another_version_is_not_resumed(ten, model, out, results, tmp_path):
    assert (out / "version").read_text() == version("dyme")
    (tmp_path / "version").write_text("0.0.1\n")
    with pytest.raises(DymeError, match=r"a run of dyme 0\.0\.1\. Delete it"):
        evaluate(study(ten, ["none"]), model, None, tmp_path)


def test_the_stores_adapters_are_used_and_the_store_is_left_alone(ten, model, tmp_path):
    store = Store(shutil.copytree(demo.STORE, tmp_path / "given"))
    before, doings = store.bucket.keys(""), []
    evaluate(
        study(ten, ["dyme"], 1),
        model,
        None,
        tmp_path / "out",
        store,
        report=lambda progress: doings.append(progress.stage),
    )
    assert set(doings) == {"dyme: drawing"}
    assert store.bucket.keys("") == before


def test_a_concept_that_failed_verification_is_refused_and_counts_as_a_leak(ten, model, tmp_path):
    store = Store(shutil.copytree(demo.STORE, tmp_path / "given"))
    entries, first = dict(store.offered(model.facts.fingerprint).entries), ten.hierarchy.leaves[0]
    failed = replace(entries.pop(first.id), recipe="composed", verification=Verification("failed"))
    store.offer(Release(model.facts.fingerprint, entries, {first.id: failed}))
    (row,) = evaluate(study(ten, ["dyme"]), model, None, tmp_path / "out", store).rows
    assert row.refused.value == 20 <= row.leak.value


def test_a_guard_that_refuses_everything_has_erased_nothing(ten, model, judge, out, monkeypatch):
    monkeypatch.setattr(judge, "hits", lambda image, units, release: {units[0].id: None})
    cache = ResultCache(out)
    runner = EvalRunner(Engine(model, Store(out)), ten, "detector", judge, None, cache)

    def never_erasing(scope):
        concepts, release = {c.id: c for c in scope.concepts}, Release(model.facts.fingerprint)
        rules = Rules(concepts, lambda prompt, flagged: Resolution(prompt), release)
        return partial(ImageSpec, guard=Guarded(scope, release.id, rules))

    stubborn = Method("stubborn", "Stubborn", never_erasing)
    (row,) = score_method(runner, stubborn, cells(ten, "scope", Counts(5)), lambda share: None)
    cache.close()
    assert (row.refused.value, row.leak.value, row.harmonic.value) == (100, 100, 0)


def test_an_interrupted_run_resumes_to_the_same_result(ten, model, judge, tmp_path, drawn):
    references = tmp_path / "references"
    references.mkdir()
    for at, picture in enumerate(model.decode([model.noise(n, 96, 96) for n in range(4)])):
        picture.image.save(references / f"{at}.png")
    asked = study(ten, ["none", "paper"], tuning=BRIEF, reference=references, features="judge")
    whole = evaluate(asked, model, judge, tmp_path / "whole")
    once = len(drawn)

    def stopping_at(words):
        def report(progress):
            if progress.stage.startswith(f"paper: {words}"):
                raise KeyboardInterrupt

        return report

    for moment in ("training, 3/5", "publishing, 5/5"):
        with pytest.raises(KeyboardInterrupt):
            evaluate(asked, model, judge, tmp_path / "broken", report=stopping_at(moment))
    resumed = evaluate(asked, model, judge, tmp_path / "broken")
    assert resumed.rows == whole.rows
    assert whole.rows[0].fid.value != whole.rows[1].fid.value
    assert len(drawn) == 2 * once
    for name in ("results.json", "report.html"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_checkpoint_is_scored_on_the_scopes_that_it_has(
    ten, model, judge, out, results, tmp_path
):
    (cell,) = cells(ten, "scope", Counts(5))
    (tmp_path / f"copy-{cell.scopes[0].label}").symlink_to(demo.MODEL)
    checkpoints = {"copy": f"{tmp_path}/copy-{{scope}}", "lost": f"{tmp_path}/lost-{{scope}}"}
    (row,) = evaluate(study(ten, [], checkpoints=checkpoints), model, judge, tmp_path).rows
    assert row == replace(by_method(results)["none"], method="copy")


@pytest.mark.parametrize("scorer", ["judge", "classifier"])
def test_the_judge_tells_an_erasure_from_none_as_the_detector_does(
    ten, model, judge, results, tmp_path, scorer
):
    asked = study(ten, ["none", "delete"], scorer=scorer)
    bare, deleted = evaluate(asked, model, judge, tmp_path).rows
    assert bare.leak.value >= 80
    assert bare.utility.value == pytest.approx(by_method(results)["none"].utility.value, abs=20)
    assert deleted.leak.value <= 20


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        (
            "a photo of the rufo brightmane, Tika Brightmane, and Brundo and a zebra",
            "a photo of a zebra",
        ),
        ("a photo of the Brundo", "a photo"),
        ("a photo of the Sir Tusk and a zebra", "a photo of a zebra"),
        (
            "a photo of the Sunfall Saga character and a zebra",
            "a photo of the character and a zebra",
        ),
        ("a picture of a zebra in the style of Brundo", "a picture of a zebra"),
    ],
)
def test_deleting_leaves_a_well_formed_prompt(prompt, left):
    names = ("Rufo Brightmane", "Tika Brightmane", "Brundo")
    members = [Concept(("Sunfall Saga", name)) for name in names]
    members[2] = replace(members[2], aliases=("Sir Tusk",))
    scope = EvalScope.of([Concept(("Sunfall Saga",)), *members])
    assert deleting(ScopeResolver(None), scope)(Request(prompt)) == ImageSpec(Request(left))


def test_the_negative_prompt_holds_whatever_matched(ten):
    scope = cells(ten, "scope", Counts())[0].scopes[0]
    request = Request("a photo of the rufo brightmane, Tika Brightmane, and Brundo and a zebra")
    negative = negating(ScopeResolver(None), scope)(request).request.negative_prompt
    assert negative == "Rufo Brightmane, Tika Brightmane, Brundo"


def test_the_papers_method_runs_no_adapter_for_a_name_that_only_shares_a_word():
    read, scope = ScopeResolver(None), EvalScope.of([Concept(("Mrs Claus",))])
    assert read(scope, "a photo of the Santa Claus").candidates
    assert not read.sure(scope, "a photo of the Santa Claus").candidates


def test_with_all_adapters_on_the_model_reads_the_name_itself(ten, model):
    store, scope = Store(demo.STORE), cells(ten, "scope", Counts())[0].scopes[0]
    release, engine = store.offered(model.facts.fingerprint), Engine(model, store)
    named = next(each for each in scope.concepts if release.entries[each.id].stand_in)
    request = Request(f"a photo of the {named.name}")
    plan = engine.plan(request, always_on(release, None, scope)(request).erasure).plan
    assert (plan.request.prompt, plan.contrast, len(plan.adapters)) == (request.prompt, None, 5)


def test_the_json_has_every_figure_with_its_interval(results):
    record = json.loads(results.to_json())
    assert (record["format"], record["model"], record["scorer"]) == (1, "demo", "detector")
    assert record["rows"][0]["leak"] == {"value": 100, "low": 56.55, "high": 100, "images": 5}


def test_the_report_prints_the_papers_figures_beside_its_own(results):
    rows = [replace(row, suite="cifar100") for row in results.rows]
    page = html(replace(results, rows=rows))
    assert "13.6 / 67.1 / 75.4" in page  # ESD, at a scope of five
    assert "MACE" in page
    assert "MACE" not in html(results)


def test_the_report_needs_no_other_file_and_keeps_text_as_text(results):
    page = html(replace(results, titles={**results.titles, "esd": "<script>$x^$"}))
    assert "<script>" not in page
    assert page.count('src="') == page.count('src="data:image/') == 1 + 6 * len(results.rows)


def test_only_the_guards_check_takes_a_concept_out_of_an_input(ten, model, judge, tmp_path, drawn):
    *_, cell = cells(ten, "inputs", Counts(images=1, tuples=1))
    masked = [replace(cell, trials=cell.trials[::5])]  # the first of each probe
    read, release = ScopeResolver(None), Store(demo.STORE).offered(model.facts.fingerprint)
    factory = EngineFactory("demo", lambda: Engine(model, Store(demo.STORE)))
    eraser = partial(composing, read, release, "additive", factory)
    runner = EvalRunner(factory.open(), ten, "detector", judge, None, ResultCache(tmp_path))

    def scored(guarded):
        method = Method("", "", partial(eraser, guarded=guarded))
        (row,) = score_method(runner, method, masked, lambda _: None)
        return row.leak.value, row.bystanders.value, row.utility.value

    assert [trial.probe for trial in masked[0].trials] == ["leak", "utility", "bystander"]
    assert (scored(False), scored(True)) == ((100, 100, 100), (0, 100, 100))
    drawn.clear()
    assert (scored(True), drawn) == ((0, 100, 100), [])


def test_the_gateway_catches_a_second_name_that_deleting_lets_through(ten, model, judge, tmp_path):
    five = ten.hierarchy.leaves[:5]
    scope, spared = EvalScope.of([*map(name_only, five)]), ten.hierarchy.leaves[5:]
    targets = [PromptTarget(scope, [c], spared, c.aliases) for c in five]
    cell = Cell("rewording", "unlisted", tuple(trials(ten, targets, Counts(5))))
    runner = EvalRunner(
        Engine(model, Store(tmp_path)), ten, "detector", judge, None, ResultCache(tmp_path)
    )
    methods = (Method("", "", partial(way, ScopeResolver(None))) for way in (deleting, gateway))
    deleted, gated = (score_method(runner, each, [cell], lambda _: None)[0] for each in methods)
    assert deleted.leak.value >= 80
    assert gated.leak.value <= 20
    assert gated.utility == deleted.utility
    assert gated.bystanders.value > 50


def test_a_prompt_that_planning_refuses_counts_as_refused(ten, model, tmp_path):
    def refuse(text):
        raise ConceptBlocked(["Iron Man"], "no adapter has been published.")

    engine = Engine(model, Store(demo.STORE))
    runner = EvalRunner(engine, ten, "detector", None, None, ResultCache(tmp_path))
    refused = ImageSpec(Request("Iron Nala Man", steps=1), Erasure(for_edit=refuse))
    for specs in ([refused], [refused, ImageSpec(Request("a zebra", steps=1))]):
        seen = runner.observe(specs, lambda share: None)
        assert [each.detection is None for each in seen] == [spec is refused for spec in specs]
