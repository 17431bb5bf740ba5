"""Runs the checks of `dyme doctor` in order, skipping those that depend on a failed one."""

from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list_file
from dyme.marking.marker import Marker
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store
from dyme_service.db.database import Database, database_url
from dyme_service.doctor import backends
from dyme_service.doctor.deployment import DeploymentChecks
from dyme_service.doctor.diagnosis import Diagnosis, run_check, start_check
from dyme_service.evidence.log_check import check_stored_log
from dyme_service.settings import Settings
from dyme_training.settings import TrainingProgress

Diagnoses = Iterator[tuple[str, Diagnosis]]
NO_MODEL = Diagnosis("skip", "With --model none or --upstream, no model is run or trained.")


def examine(settings: Settings, model_given: bool = False) -> Diagnoses:
    """Yield each check's name and result. Without `model_given`, the served model is checked."""
    url = database_url(settings.database, settings.data)
    # Side by side, so that an outage of them all costs one wait.
    begun = {
        "database": start_check(backends.check_database, url),
        "store": start_check(backends.check_bucket, settings.store_url, "--store"),
        "images": start_check(backends.check_bucket, settings.images_url, "--images"),
        "redis": start_check(backends.check_redis, settings.redis),
    }
    found = {name: finish() for name, finish in begun.items()}
    yield from found.items()
    if settings.concepts:
        yield "list", run_check(_check_list, settings.concepts, settings)
    if settings.sign_certificate or settings.sign_key or settings.timestamp_authority:
        yield "certificate", run_check(_check_certificate, settings)
    if settings.upstream:
        yield "upstream", start_check(backends.check_upstream, settings)()
    for name, diagnosis in _machine(settings):
        found[name] = diagnosis
        yield name, diagnosis
    no_database = Diagnosis("skip", "Needs the database: whole, and at the newest migration.")
    reached = found["database"].verdict != "fail"
    current = found["database"].verdict == "ok"
    integrity = run_check(_check_integrity, url) if reached else no_database
    yield "integrity", integrity
    if current and integrity.verdict == "ok":
        yield from _deployment(settings, url, found, model_given)
    else:
        for name in ("marker", "workers", "senses", "adapters", "concepts"):
            yield name, no_database


def try_one_concept(settings: Settings, report: Callable[[TrainingProgress], None]) -> Diagnoses:
    """Run `dyme doctor --trial`, and yield each stage's result until one fails."""
    from dyme_service.doctor.trial import run_trial

    listed = read_list_file(settings.concepts).hierarchy if settings.concepts else Hierarchy()
    with TemporaryDirectory() as scratch:
        try:
            yield from run_trial(settings, listed, Store(scratch), report)
        except DymeError as error:
            yield "trial", Diagnosis("fail", str(error))


def _check_list(file: Path, settings: Settings) -> Diagnosis:
    listed = read_list_file(file, settings.list_limits)
    text = f"{file} lists {len(listed.hierarchy.leaves)} concepts."
    if listed.warnings:
        return Diagnosis("warn", f"{text} `dyme concepts check` shows its warnings.")
    return Diagnosis("ok", text)


def _check_certificate(settings: Settings) -> Diagnosis:
    signer = Marker.load(*settings.marking).signer
    assert signer
    return Diagnosis("ok", f"It signs until {signer.chain[0].not_valid_after_utc:%Y-%m-%d}.")


def _check_integrity(url: str) -> Diagnosis:
    """Verify the database file, the audit log, and the tables against the log."""
    with closing(Database(url, read_only=True)) as database:
        if database.revision() is None:
            return Diagnosis("ok", "There is nothing in the database yet.")
    log = check_stored_log(url)
    if log.problem:
        chain = "" if log.verdict.intact else "The audit log does not verify. "
        return Diagnosis("fail", chain + log.problem)
    return Diagnosis("ok", f"The audit log's {log.head[0]} entries verify, and no damage shows.")


def _deployment(
    settings: Settings, url: str, found: dict[str, Diagnosis], model_given: bool
) -> Diagnoses:
    """Run `DeploymentChecks`, on an empty temporary database if the real one is not set up."""
    store_answers = found["store"].verdict == "ok"
    with TemporaryDirectory() as scratch, closing(Database(url, read_only=True)) as database:
        if database.revision() is None:
            with closing(Database.at(file := Path(scratch, "dyme.db"))) as new:
                new.migrate()
            database = Database.at(file, read_only=True)
        checks = DeploymentChecks(
            settings, database, settings.store_url if store_answers else scratch
        )
        no_store = Diagnosis("skip", "Needs the store.")
        yield "marker", run_check(checks.check_watermark) if store_answers else no_store
        yield "workers", run_check(checks.check_workers)
        yield "senses", run_check(checks.check_senses)
        loadable = found["model"].verdict == "ok"
        if not settings.runs_model:
            yield from ((name, NO_MODEL) for name in ("adapters", "concepts"))
        elif model_given and (unknown := run_check(checks.choose_model, loadable)).verdict != "ok":
            yield "adapters", unknown
            yield "concepts", Diagnosis("skip", "Needs the model's adapters.")
        else:
            yield "adapters", run_check(checks.check_adapters) if store_answers else no_store
            yield "concepts", run_check(checks.check_concepts)
        database.close()


def _machine(settings: Settings) -> Diagnoses:
    if find_spec("torch"):
        from dyme_service.doctor import machine, memory

        source = settings.model if settings.runs_model else "none"
        model = run_check(machine.check_model, source) if settings.runs_model else NO_MODEL
        yield "model", model
        yield "judge", run_check(machine.check_judge, settings.judge, source)
        device = run_check(machine.check_device, settings.loading, source)
        yield "device", device
        if model.verdict == "ok" and device.verdict != "fail":
            yield from memory.on_a_gpu(settings.loading, settings.model)
        return
    for name in ("model", "judge"):
        yield name, Diagnosis("skip", "Run `dyme doctor` where the workers are.")
    if settings.redis:
        yield "device", Diagnosis("skip", "No torch here, and the API alone needs none.")
    else:
        advice = "Install dyme with its dependencies, or give --redis to run the API alone."
        yield "device", Diagnosis("fail", f"torch is not installed. {advice}")
