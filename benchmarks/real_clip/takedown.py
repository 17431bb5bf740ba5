"""Seconds from the start of a new server to eight erased concepts, the judge's bank included.

    python -m benchmarks.real_clip.takedown [DYME ...]

Give several `dyme` commands, such as an earlier release's, to time them in one run.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.real_clip.catalogue import characters
from benchmarks.real_clip.server import OWN, assembled, serving, statuses

CONCEPTS = 8


def main(programs: list[str]) -> None:
    assembled()
    for program in programs or [OWN]:
        with tempfile.TemporaryDirectory() as folder:
            names = [character.name for character in characters()[-CONCEPTS:]]
            (listed := Path(folder, "concepts.csv")).write_text("\n".join(["character", *names]))
            started = time.perf_counter()
            with serving(program, listed) as api:
                print(f"{program}: {time.perf_counter() - started:.0f} s", flush=True)
                for status in statuses(api):
                    seen = status["adapter"] and status["adapter"]["verification"]
                    print(f"  {status['name']}: {status['state']}, {seen or status['problem']}")


if __name__ == "__main__":
    main(sys.argv[1:])
