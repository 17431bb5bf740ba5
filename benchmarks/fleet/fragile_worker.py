"""`dyme`, except that one seed kills the process in mid-batch, as a fault in a driver might."""

import os
import signal

from dyme_cli.main import main

POISON = 666_666_666


def make_fragile() -> None:
    from dyme.engine.scheduler import Scheduler

    step = Scheduler.step

    def dying(scheduler: Scheduler) -> None:
        if any(s.plan.request.seed == POISON and s.step > s.steps // 2 for s in scheduler.running):
            os.kill(os.getpid(), signal.SIGKILL)
        step(scheduler)

    Scheduler.step = dying


if __name__ == "__main__":
    make_fragile()
    main()
