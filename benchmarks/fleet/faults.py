"""The fault run: python -m benchmarks.fleet.faults

An API and two workers serve the demo model on Redis, PostgreSQL and an S3 mock, under steady load,
while each part fails in turn. It exits non-zero if a promise was broken.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.fleet.fragile_worker import POISON
from benchmarks.fleet.load import Load
from benchmarks.fleet.rig import Rig, machine
from benchmarks.fleet.verdict import Evidence, judge_run
from dyme.demo.catalogue import characters
from tests.service.calls import metric_in, upload
from tests.service.programs import S3, Dyme, Program, wait_for

HERE = Path(__file__).parent
CLIENTS, JOBS_BETWEEN_FAULTS, STORE_OUTAGE = 8, 16, 30


class Relay(Program):
    def __init__(self, target: int) -> None:
        super().__init__()
        self.target = target

    def command(self) -> list[object]:
        return [sys.executable, HERE / "relay.py", self.port, self.target]


@contextmanager
def supervised(workers: list[Dyme]) -> Iterator[None]:
    """Start again whichever worker dies, as an orchestrator would."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            for worker in workers:
                if worker.process.poll() is not None:
                    worker.launch()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def main() -> None:
    with Rig(concurrency=8) as rig:
        redis, postgres = rig.add_redis_and_postgres()
        s3 = rig.enter_context(S3()).start()
        relay, bucket = rig.enter_context(Relay(s3.port)).start(), s3.new_bucket()
        rig.variables |= s3.variables | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}"}
        rig.set(store=f"{bucket}/store", images=f"{bucket}/images")
        front = rig.launch("serve", probe="/healthz").wait()
        api, cast = rig.client(front), characters()[:8]
        rows = [f"{each.brand},{each.series},{each.name}" for each in cast]
        upload(api, *rows[:6], header="brand,series,character")
        listed_at = dict.fromkeys([each.name for each in cast[:6]], time.time())
        workers = [rig.launch("worker", entry=[HERE / "fragile_worker.py"]) for _ in range(2)]
        for worker in workers:
            worker.wait()
        rig.enter_context(supervised(workers))
        load = Load(api, [each.name for each in cast], CLIENTS)
        rig.callback(load.stop)

        def then(what: str) -> None:
            goal = load.succeeded() + JOBS_BETWEEN_FAULTS
            wait_for(lambda: load.succeeded() >= goal, "the fleet to recover", 600)
            wait_for(lambda: all(w.answers() for w in workers), "both workers", 600)
            print(f"{time.strftime('%X')} {len(load.calls):4} jobs accepted: {what}", flush=True)

        def running_on(worker: Dyme) -> float:
            return metric_in(api.get(f"{worker.url}/metrics").text, "dyme_jobs_held")

        then("kill -9 a worker in mid-batch")
        long_jobs = [load.submit(cast[0].name, steps=60) for _ in range(4)]
        wait_for(lambda: running_on(workers[0]) >= 2, "a batch")
        workers[0].kill()
        for call in long_jobs:
            load.finish(call)

        then("a takedown lands")
        upload(api, *rows[6:], header="brand,series,character")
        listed_at |= dict.fromkeys([each.name for each in cast[6:]], time.time())

        for what, program in [("kill -9 the API", front), ("restart Redis empty", redis)]:
            then(what)
            program.kill()
            time.sleep(3)
            program.start()

        then("restart PostgreSQL")
        postgres.stop()
        time.sleep(5)
        postgres.start()

        then(f"take the store away for {STORE_OUTAGE} s")
        outage_from = time.time()
        relay.kill()
        time.sleep(STORE_OUTAGE)
        relay.start()
        outage = outage_from, time.time()

        then("a job that kills its worker")
        poison = load.submit(None, seed=POISON, steps=40)
        for call in [load.submit(cast[0].name, steps=60) for _ in range(6)] + [poison]:
            load.finish(call)

        then("stop")
        load.stop()
        with psycopg.connect(rig.variables["DYME_DATABASE"]) as database:
            logs = [worker.log.read_text() for worker in workers]
            kept = judge_run(Evidence(load.calls, poison, listed_at, outage, logs, database))
    print(f"Demo model; {machine()}.")
    sys.exit(0 if kept else 1)


if __name__ == "__main__":
    main()
