"""The usual image server: one diffusers pipeline behind a lock, erasing by LoRA-Composite."""

import argparse
import base64
import io
import threading

import torch
import uvicorn
from diffusers import DiffusionPipeline
from fastapi import FastAPI

from benchmarks.engine.baselines import Peft, Plain
from dyme.request import Request
from dyme_adapters.store import Store


def create_app(folder: str, dtype: str, store: Store) -> FastAPI:
    pipeline = DiffusionPipeline.from_pretrained(folder, dtype=getattr(torch, dtype))
    pipeline.to("cuda" if torch.cuda.is_available() else "cpu")
    (release,) = store.offers()
    peft = Peft(pipeline, [store.adapter(entry.digest) for entry in release.entries.values()])
    app, lock, plain = FastAPI(), threading.Lock(), Plain(pipeline)

    @app.get("/readyz")
    def ready() -> None:
        return None

    @app.post("/generate")
    def generate(request: Request) -> dict[str, object]:
        named = [id for id, entry in release.entries.items() if entry.name in request.prompt]
        with lock:
            image = peft.composite(request, named) if named else plain(request)
        image.save(file := io.BytesIO(), "png")
        return {"images": [{"b64_json": base64.b64encode(file.getvalue()).decode()}]}

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "dtype", "store", "port"):
        parser.add_argument(f"--{name}", required=True)
    given = parser.parse_args()
    application = create_app(given.model, given.dtype, Store(given.store))
    uvicorn.run(application, host="127.0.0.1", port=int(given.port), log_level="warning")
