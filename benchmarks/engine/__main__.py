"""The engine beside plain diffusers, peft and the usual server, on a GPU if there is one.

  single     one request at a time, against diffusers and peft's LoRA-Composite
  decoding   latents to a picture
  first-use  an adapter that is not yet in the cache
  traffic    16 clients over HTTP, against one pipeline behind a lock
  scope      a list of 10 concepts against one of 10,000
  takedown   dyme serve, from an upload to an erased POST /generate
  served     one client over HTTP at both speeds, against plain diffusers, in any family
  peers      fast against DeepCache or cache-dit, by time and distance, on a trained model
  speedups   Stable Diffusion without each of its speed-ups
  update     one training update, and its peak memory
  parity     pixels against diffusers and peft

With no arguments it runs the first five on the demo model, then the first three on sd1.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import get_args

import torch

from benchmarks.engine.fit import parity, takedown, update
from benchmarks.engine.peers import peers
from benchmarks.engine.scope import scope
from benchmarks.engine.served import served
from benchmarks.engine.setting import Setting
from benchmarks.engine.shapes import SHAPES
from benchmarks.engine.single import decoding, first_use, single
from benchmarks.engine.speedups import speedups
from benchmarks.engine.traffic import traffic
from benchmarks.engine.transformer_shapes import TRANSFORMERS
from dyme.models.options import Dtype

Options = argparse.Namespace
TASKS: dict[str, Callable[[Setting, Options], None]] = {
    "single": lambda setting, o: single(setting, o.whole or not _slow(setting.source), o.compile),
    "decoding": lambda setting, _: decoding(setting),
    "first-use": lambda setting, _: first_use(setting),
    "traffic": lambda setting, options: traffic(setting, options.judge),
    "scope": lambda setting, _: scope(setting),
    "takedown": lambda setting, options: takedown(setting, options.judge),
    "served": lambda setting, options: served(setting, options.judge, options.subset),
    "peers": lambda setting, _: peers(setting),
    "speedups": lambda setting, _: speedups(setting),
    "update": lambda setting, options: update(setting, options.batch),
    "parity": lambda setting, _: parity(setting),
}


def main() -> None:
    options = _parsed()
    torch.set_num_threads(options.threads)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    everything = not (options.model or options.tasks)
    for source in ["demo", "sd1"] if everything else [options.model or "demo"]:
        print(f"\n== {source}, on {device} with {options.threads} thread(s)", flush=True)
        steps, rounds = (1, 3) if _slow(source) else (None, 5)
        steps, rounds = options.steps or steps, options.rounds or rounds
        with tempfile.TemporaryDirectory() as scratch:
            shape = options.dtype, options.size, steps, rounds, options.blocks
            setting = Setting(source, Path(scratch), *shape)
            for task in options.tasks or list(TASKS)[: 5 if source == "demo" else 3]:
                TASKS[task](setting, options)


def _slow(source: str) -> bool:
    return source != "demo" and not torch.cuda.is_available()


def _parsed() -> Options:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.engine",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK")
    shapes = f"{', '.join(SHAPES)}, or with a few blocks {', '.join(TRANSFORMERS)}"
    add("--model", help=f"demo, a hub id, a folder, or random weights: {shapes}")
    add("--dtype", choices=get_args(Dtype), default="auto")
    add("--threads", type=int, default=1, help="for every side")
    add("--size", type=int, help="pixels a side; by default the model's own")
    add("--steps", type=int, help="by default the model's own, or 1 for a large model on a CPU")
    add("--rounds", type=int, help="by default 5, or 3 for a large model on a CPU")
    add("--blocks", type=int, default=1, help="a random transformer has three times as many")
    add("--subset", type=int, default=62, help="served: the size of the wide subset, or 0 for none")
    add("--whole", action="store_true", help="single: run all 62 of peft's branches on a CPU too")
    add("--compile", action="store_true", help="single: add compiled diffusers and compiled dyme")
    add("--judge", help="as for dyme serve; takedown's default is a random ViT-B/32")
    add("--batch", type=int, help="update: prompts in it")
    options = parser.parse_args()
    if unknown := [task for task in options.tasks if task not in TASKS]:
        parser.error(f"{unknown[0]} is no task. Choose among {', '.join(TASKS)}.")
    return options


if __name__ == "__main__":
    main()
