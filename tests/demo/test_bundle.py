import random
from dataclasses import replace

from dyme import demo
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.demo import catalogue
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, erasure_for
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_training.pending import pending
from dyme_training.settings import TrainSettings

LISTED = read_list_file(demo.CONCEPTS).hierarchy


def test_the_model_and_its_judge_fit_in_25_mb():
    files = [
        file for part in (demo.MODEL, demo.JUDGE) for file in part.rglob("*") if file.is_file()
    ]
    assert sum(file.stat().st_size for file in files) <= 25_000_000


def test_the_list_is_the_catalogue_without_its_ways_around():
    listed = {(*leaf.path, *leaf.aliases) for leaf in LISTED.leaves}
    entries = (entry for entry in catalogue.entries() if entry.brand)
    assert listed == {tuple(filter(None, (e.brand, e.series, e.name, e.alias))) for e in entries}
    assert not any(leaf.descriptions for leaf in LISTED.leaves)


def test_every_listed_node_has_a_verified_adapter(model):
    release = Store(demo.STORE).offered(model.facts.fingerprint)
    assert release.entries.keys() == LISTED.keys()
    assert not pending(LISTED, release, TrainSettings(), judged=True)
    assert {entry.verification.fast for entry in release.entries.values()} == {("additive",)}


def test_the_targets_go_and_the_bystander_stays(model):
    store, rng, resolver = Store(demo.STORE), random.Random(2), Resolver(LISTED)
    engine, release = Engine(model, store), store.offered(model.facts.fingerprint)
    casts = [{e.name for e in rng.sample(catalogue.characters(), 1 + n % 3)} for n in range(30)]
    nouns = [entry.name for entry in catalogue.bystanders()]
    bare, erased = [], []
    for seed, (cast, noun) in enumerate(zip(casts, nouns, strict=True)):
        request = Request(f"{' and '.join(sorted(cast))} and a {noun}", seed=seed)
        found = resolver.resolve(request.prompt)
        bare.append((request, Erasure()))
        erased.append((replace(request, prompt=found.prompt), erasure_for(found, release)))

    def counts(work):
        pictures = model.decode([run.latents for run in engine.run_all(work)])
        seen = list(zip(casts, nouns, detect([p.image for p in pictures]), strict=True))
        return sum(bool(c & s) for c, _, s in seen), sum(noun in s for _, noun, s in seen)

    (shown, bystanders), (leaks, kept) = counts(bare), counts(erased)
    assert shown >= 27
    assert leaks == 0
    assert kept >= 0.95 * bystanders
