"""The settings of a server or worker. Each field is a command-line option and a DYME_ variable."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dyme.concepts.expansion import PUBLIC_ENDPOINT
from dyme.concepts.lists import ListLimits
from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme.erasure.planning import Substitute
from dyme.inputs import LARGEST_AREA
from dyme.models.options import Dtype, LoadOptions, Weights
from dyme.pictures import PictureLimits
from dyme.request import UPSTREAM, ModelFacts, SchedulerName, Speed
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_training.settings import Recipe, TrainSettings

GuardMode = Literal["enforce", "observe", "off"]
"""What the output guard does on detecting a listed concept, from strictest to weakest."""
WorkerRole = Literal["generate", "train"]


def setting(panel: str, default: Any, text: str, **details: Any) -> Any:
    """Declare a setting with its help. `details` are typer's: `min`, `max`, `show_default`."""
    return field(default=default, metadata={"text": text, "rich_help_panel": panel, **details})


# The panels of `--help`. Each declares a setting from its default and its help.
SERVER = partial(setting, "Server")
GATEWAY = partial(setting, "Gateway")
ENGINE = partial(setting, "Engine")
LIMITS = partial(setting, "Limits")
TIMING = partial(setting, "Timing")


@dataclass(frozen=True)
class Settings:
    """The configuration of one server or worker."""

    # The options that other commands have too. The CLI describes them.
    model: str = "demo"
    concepts: Path | None = None
    data: Path = Path(".dyme")
    store: str | None = None
    database: str | None = None
    judge: str | None = None
    false_alarms: float = DEFAULT_FALSE_ALARMS
    embedder: str = "auto"
    dtype: Dtype = "auto"
    weights: Weights = "auto"
    device: str = "auto"
    steps: int | None = None
    guidance: float | None = None
    scheduler: SchedulerName | None = None
    loras: Path | None = None
    recipe: Recipe = TrainSettings.recipe
    composition: Composition = TrainSettings.composition
    relevance: float = EngineSettings.relevance
    substitute: Substitute = EngineSettings.substitute
    speed: Speed = EngineSettings.speed
    sign_certificate: Path | None = None
    sign_key: Path | None = None
    timestamp_authority: str | None = None
    pixel_watermark: bool = False

    host: str = SERVER("127.0.0.1", "The address to listen on.")
    port: int | None = SERVER(
        None, "The port to listen on.", min=0, max=65535, show_default="8000; a worker has none"
    )
    admin_key: str | None = SERVER(
        None,
        "A key with the admin role, which is never stored.",
        show_default="made at the first start",
    )
    redis: str | None = SERVER(
        None, "The redis:// URL of a fleet's queue.", show_default="workers run in the server"
    )
    images: str | None = SERVER(
        None, "Where images go: a folder or an s3:// URL.", show_default="DATA/images"
    )
    public_url: str | None = SERVER(
        None, "What image links start with.", show_default="the request's host"
    )
    log_prompts: bool = SERVER(False, "Write prompts to the log.")
    wikidata: str = SERVER(
        PUBLIC_ENDPOINT,
        "The SPARQL endpoint that suggests a franchise's members when an officer asks, or none.",
    )
    wikidata_contact: str = SERVER(
        "", "Your email address or site, which Wikidata asks of its clients."
    )

    upstream: str | None = GATEWAY(
        None,
        "Draw through a server with OpenAI's image routes: its base URL, which ends in /v1.",
        show_default="dyme runs --model itself",
    )
    upstream_model: str | None = GATEWAY(
        None, "The model to ask the upstream for.", show_default="its own default"
    )
    upstream_key: str | None = GATEWAY(
        None, "The upstream's API key. Give it as the variable.", show_default=False
    )
    upstream_hosts: str = GATEWAY(
        "",
        "Other hosts, with commas between, from which a link in a reply may be fetched.",
        show_default="only the upstream itself",
    )
    upstream_seconds: float = GATEWAY(
        300.0, "How long the upstream may take over one picture.", min=0.1
    )

    guard: GuardMode = ENGINE("enforce", "What the output guard does about a hit.")  # noqa: RUF009
    concurrency: int | None = ENGINE(
        None, "The most jobs that a worker holds at once.", min=1, show_default="a full batch"
    )
    max_rows: int | None = ENGINE(
        None, "The most rows in one forward pass.", min=1, show_default="suits the device"
    )
    max_branches: int = ENGINE(
        EngineSettings.max_branches, "The most adapter sets that additive may use.", min=1
    )
    negate_names: bool = ENGINE(
        EngineSettings.remove_names,
        "Take the names out of a prompt that has several. Off, their adapters work unaided.",
    )
    cache_bytes: int | None = ENGINE(
        None,
        "Bytes of memory for cached adapters.",
        min=0,
        show_default="room for 500 adapters, or 1 GiB",
    )
    compile: bool = ENGINE(False, "Compile the model at start. Slow; meant for a GPU.")

    max_prompt: int = LIMITS(4000, "The most characters in a prompt.", min=1)
    max_n: int = LIMITS(16, "The most images in a job.", min=1)
    max_steps: int = LIMITS(150, "The most denoising steps.", min=1)
    max_guidance: float = LIMITS(20.0, "The highest guidance scale.", min=0)
    max_area: float = LIMITS(
        float(LARGEST_AREA), "The largest image, as a multiple of the model's own area.", min=1
    )
    max_queued: int = LIMITS(1000, "The most jobs that may wait for a worker.", min=1)
    max_body_bytes: int = LIMITS(1 << 20, "The largest request, apart from its files.", min=1)
    max_picture_bytes: int = LIMITS(
        PictureLimits.max_bytes, "The largest picture that may be sent.", min=1
    )
    max_picture_pixels: int = LIMITS(
        PictureLimits.max_pixels, "The most pixels in a picture that is sent.", min=1
    )
    max_list_bytes: int = LIMITS(
        ListLimits.max_bytes, "The largest list that may be uploaded.", min=1
    )
    max_list_rows: int = LIMITS(ListLimits.max_rows, "The most rows in a list.", min=1)
    max_list_pictures: int = LIMITS(
        ListLimits.max_pictures, "The most reference pictures in a list.", min=0, max=999
    )
    max_depth: int = LIMITS(ListLimits.max_depth, "The most levels in the hierarchy.", min=1)

    wait_seconds: float = TIMING(600.0, "How long a request waits for its job.", min=0)
    body_seconds: float = TIMING(
        10.0, "How long a request's body may stall, or fall behind 4 KB a second.", min=1
    )
    inspection_seconds: float = TIMING(
        30.0, "How long a request waits for a worker to look at a picture.", min=0
    )
    keep_seconds: float = TIMING(86400.0, "How long a job's images are kept.", min=1)
    keep_prompt_seconds: float | None = TIMING(
        None,
        "How long receipts and reviews keep their prompts.",
        min=0,
        max=10**10,
        show_default="for ever",
    )
    keep_embedding_seconds: float | None = TIMING(
        None,
        "How long a picture's embedding is kept, for later notices to search. 0 keeps none.",
        min=0,
        max=10**10,
        show_default="for ever",
    )
    keep_review_seconds: float = TIMING(
        604800.0,
        "How long a review keeps a picture that was checked with review=true.",
        min=1,
        max=10**10,
    )
    link_seconds: float = TIMING(3600.0, "How long an image link works.", min=1)
    lease_seconds: float = TIMING(
        15.0, "How long a worker may be silent before it counts as lost.", min=1
    )
    outage_seconds: float = TIMING(20.0, "How long a job waits for the store.", min=0)
    drain_seconds: float = TIMING(60.0, "How long jobs have to finish after SIGTERM.", min=0)

    def __post_init__(self) -> None:
        if not self.upstream:
            return
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/\S*)?", self.upstream):
            raise DymeError("--upstream must be a URL with no password, such as https://HOST/v1.")
        if not re.fullmatch(r"\s*[!-~]*\s*", self.upstream_key or ""):
            raise DymeError("DYME_UPSTREAM_KEY has a space or a character that no key has.")
        if self.model not in (Settings.model, "none"):
            raise DymeError("Give --model or --upstream. The upstream's is --upstream-model.")

    @property
    def checks_only(self) -> bool:
        """Whether nothing is drawn, here or by an upstream."""
        return self.model == "none" and not self.upstream

    @property
    def runs_model(self) -> bool:
        """Whether a worker loads a diffusion model, for which adapters are trained."""
        return self.model != "none" and not self.upstream

    @property
    def model_name(self) -> str:
        return (self.upstream_model or "upstream") if self.upstream else self.model

    @property
    def upstream_facts(self) -> ModelFacts:
        """The upstream as a model. It has its own defaults, so this size only prices and limits."""
        digest = digest_of(f"{str(self.upstream).rstrip('/')} {self.upstream_model}".encode())
        fingerprint = (UPSTREAM + digest)[: len(digest)]
        return ModelFacts(self.model_name, fingerprint, 1024, 1024, 1, self.max_prompt)

    @property
    def store_url(self) -> str:
        return self.store or str(self.data / "store")

    @property
    def images_url(self) -> str:
        return self.images or str(self.data / "images")

    @property
    def marking(self) -> tuple[Path | None, Path | None, bool, str | None]:
        """The arguments of `Marker.load`."""
        return self.sign_certificate, self.sign_key, self.pixel_watermark, self.timestamp_authority

    @property
    def loading(self) -> LoadOptions:
        return LoadOptions(
            self.dtype, self.device, self.steps, self.guidance, self.scheduler, self.weights
        )

    @property
    def engine(self) -> EngineSettings:
        return EngineSettings(
            max_branches=self.max_branches,
            relevance=self.relevance,
            remove_names=self.negate_names,
            substitute=self.substitute,
            speed=self.speed,
            max_rows=self.max_rows,
            cache_bytes=self.cache_bytes,
        )

    @property
    def training(self) -> TrainSettings:
        return TrainSettings(recipe=self.recipe, composition=self.composition, engine=self.engine)

    @property
    def picture_limits(self) -> PictureLimits:
        return PictureLimits(self.max_picture_bytes, self.max_picture_pixels)

    @property
    def list_limits(self) -> ListLimits:
        return ListLimits(
            self.max_list_bytes,
            self.max_list_rows,
            self.max_depth,
            self.max_list_pictures,
            self.picture_limits,
        )
