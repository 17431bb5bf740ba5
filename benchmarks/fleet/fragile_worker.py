"""`dyme`, except that one seed kills the process in mid-batch, as a fault in a driver might."""

import os
import signal

from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_cli.main import main

POISON = 666_666_666


def make_fragile() -> None:
    from dyme.engine.engine import Engine
    from dyme.engine.sequence import Run

    submit, step, poisoned = Engine.submit, Engine.step, []

    def noting(engine: Engine, request: Request, erasure: Erasure) -> Run:
        run = submit(engine, request, erasure)
        poisoned.extend([run] * (request.seed == POISON))
        return run

    def dying(engine: Engine) -> list[Run]:
        if any(run.step > run.steps // 2 for run in poisoned):
            os.kill(os.getpid(), signal.SIGKILL)
        return step(engine)

    Engine.submit, Engine.step = noting, dying


if __name__ == "__main__":
    make_fragile()
    main()
