"""The promises that the fault run checks, from what clients got, the logs and the database."""

import json
from collections import Counter
from dataclasses import dataclass

import psycopg

from benchmarks.fleet.load import Call
from dyme.demo.detector import detect
from tests.service.calls import erased, pictures


@dataclass(frozen=True)
class Evidence:
    calls: list[Call]
    poison: Call
    listed_at: dict[str, float]
    """When the upload that listed each name was answered."""
    store_outage: tuple[float, float]
    worker_logs: list[str]
    database: psycopg.Connection


def judge_run(run: Evidence) -> bool:
    generations = "SELECT id, status, attempt, created_at FROM jobs WHERE kind = 'generate'"
    rows = run.database.execute(generations).fetchall()
    stored = {id: status for id, status, *_ in rows}
    retried = {id for id, _, attempt, _ in rows if attempt > 1} - {run.poison.id}
    receipts = Counter(id for (id,) in run.database.execute("SELECT job_id FROM receipts"))
    lines = [line for log in run.worker_logs for line in log.splitlines() if line[:1] == "{"]
    entries = [entry for entry in map(json.loads, lines) if entry["event"] == "job ended"]
    successes = Counter(entry["job_id"] for entry in entries if entry["outcome"] == "succeeded")

    failed = [call for call in run.calls if call.ending.get("status") == "failed"]
    owed = [
        call
        for call in run.calls
        if "images" in call.ending and run.listed_at.get(call.name, float("inf")) < call.asked_at
    ]
    leaks = sum(call.name in detect(pictures(call.ending))[0] for call in owed)
    beside_poison = [
        c for c in run.calls if c.id in retried and c.asked_at > run.poison.accepted_at
    ]

    print(f"{len(run.calls)} accepted:", dict(Counter(map(_ending, run.calls))))
    promises = {
        "every accepted job ended, and no other job exists": (
            all(call.ending for call in run.calls) and stored.keys() == {c.id for c in run.calls}
        ),
        "each ended once: one receipt for a success, none otherwise, no second success": all(
            receipts[id] == (status == "succeeded") >= successes[id]
            for id, status in stored.items()
        ),
        f"the {len(retried)} jobs that lost their worker were retried, and succeeded": (
            {stored[id] for id in retried} == {"succeeded"}
        ),
        "a job failed only as poison, for the store's outage, or for the takedown": all(
            call is run.poison or _excused(call, run) for call in failed
        ),
        f"all {len(owed)} images of listed names left with their adapter": bool(owed)
        and all(
            call.name in erased(call.ending) and call.ending["erasure"]["applied"] for call in owed
        ),
        f"the detector finds the name in {leaks} of them, at most 2%": leaks <= 0.02 * len(owed),
        f"the job that kills workers failed, and the {len(beside_poison)} beside it succeeded": (
            _ending(run.poison) == "worker_lost"
            and {stored[call.id] for call in beside_poison} == {"succeeded"}
        ),
    }
    for promise, kept in promises.items():
        print("kept  " if kept else "BROKEN", promise)
    return all(promises.values())


def _ending(call: Call) -> str:
    status = call.ending.get("status", "unfinished")
    return call.ending["error"]["code"] if status == "failed" else status


def _excused(call: Call, run: Evidence) -> bool:
    def spans(start: float, end: float) -> bool:
        return call.accepted_at <= end and start <= call.asked_at

    if _ending(call) == "concept_blocked":
        return spans(run.listed_at[call.name] - 1, run.listed_at[call.name] + 1)
    return _ending(call) == "unavailable" and spans(*run.store_outage)
