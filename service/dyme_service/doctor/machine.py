"""The doctor's checks that this machine has the device and models for a worker. None downloads."""

import json
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from dyme import demo
from dyme.detection.results import DEFAULT_JUDGE
from dyme.models.checkpoint import local_path
from dyme.models.device import choose_device, choose_dtype
from dyme.models.formats.folder import INDEX
from dyme.models.formats.single_file import SUFFIXES
from dyme.models.loading import FAMILIES, load_model, supported_pipeline
from dyme.models.options import Half, LoadOptions, Weights
from dyme_adapters.errors import DymeError
from dyme_service.doctor.diagnosis import TIMEOUT_SECONDS, Diagnosis, start_check

NETWORKS = ("unet", "transformer", "vae", "text_encoder", "text_encoder_2", "text_encoder_3")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth")
MODEL_ADVICE = "Give --model demo, a hub id, a diffusers folder, or a .safetensors or .gguf file."
JUDGE_ADVICE = "Give --judge NAME:WEIGHTS, hf-hub:ID, a folder or none."


def check_device(options: LoadOptions, model: str) -> Diagnosis:
    small = model in (*demo.BUNDLED, "none")
    device = choose_device(options.device, cpu_will_do=small)
    dtype = str(choose_dtype(options.dtype, device, _half_dtype(model))).removeprefix("torch.")
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        if dtype == "bfloat16" and not torch.cuda.is_bf16_supported(including_emulation=False):
            return Diagnosis("warn", f"{card.name} has no native bfloat16. Give --dtype float16.")
        return Diagnosis("ok", f"{card.name}, {card.total_memory / 2**30:.0f} GiB, in {dtype}.")
    if device.type != "cpu":
        return Diagnosis("ok", f"{device}, in {dtype}.")
    text = f"The CPU, in {dtype}."
    if dtype == "float16":
        return Diagnosis("warn", f"{text} That is slow on most CPUs. Give --dtype auto.")
    if small:
        return Diagnosis("ok", text)
    advice = "If there is a GPU, --device cuda says why it is not used."
    return Diagnosis("warn", f"{text} A full-size model will be slow. {advice}")


def check_model(source: str) -> Diagnosis:
    if not (path := _local_copy(source)):
        return _on_hub(source, [INDEX], MODEL_ADVICE)
    supported_pipeline(str(path))
    if path.is_dir():
        index = json.loads((path / INDEX).read_bytes())
        for network in (name for name in NETWORKS if any(index.get(name) or ())):
            _require_weights(path / network)
    return Diagnosis("ok", f'"{source}" is in {path}.')


def fingerprint_of(source: str, weights: Weights) -> str | None:
    """Load a model on the CPU to get its fingerprint. None if it is not on this machine."""
    if not (path := _local_copy(source)):
        return None
    options = LoadOptions(_half_dtype(source), "cpu", weights=weights)
    return load_model(str(path), options).facts.fingerprint


def _half_dtype(source: str) -> Half:
    """Return the 16-bit dtype of a model's family, or float16 if the model is not local."""
    with suppress(DymeError):
        if path := _local_copy(source):
            return FAMILIES[supported_pipeline(str(path))].half
    return "float16"


def _local_copy(source: str) -> Path | None:
    """Find a model on this machine: at its path, or in the Hugging Face cache."""
    if (path := local_path(source)).exists() or path.suffix in SUFFIXES:
        return path
    with suppress(HFValidationError):
        index = try_to_load_from_cache(source, INDEX)
        if isinstance(index, str) and (Path(index).parent / "vae").is_dir():
            return Path(index).parent
    return None


def check_judge(source: str | None, model: str) -> Diagnosis:
    if source == "none":
        advice = "Leave out --judge none to have both."
        return Diagnosis("warn", f"The guard is off, and adapters are not verified. {advice}")
    if (source or model) in demo.BUNDLED:
        source = str(demo.JUDGE)
    elif not source:
        source = DEFAULT_JUDGE
    if (folder := Path(source.removeprefix("local-dir:")).expanduser()).is_dir():
        if not (folder / "open_clip_config.json").is_file():
            raise DymeError(f"{folder} has no open_clip_config.json. {JUDGE_ADVICE}")
        _require_weights(folder)
        return Diagnosis("ok", f"It is in {folder}.")
    if source.startswith("hf-hub:"):
        return _on_hub(source.removeprefix("hf-hub:"), ["open_clip_config.json"], JUDGE_ADVICE)
    return _named_judge(*source.partition(":")[::2])


def _named_judge(name: str, weights: str) -> Diagnosis:
    import open_clip
    from open_clip.constants import HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME

    if name in open_clip.list_models() and Path(weights).is_file():
        return Diagnosis("ok", f"{name} is in {weights}.")
    if not (known := open_clip.get_pretrained_cfg(name, weights)):
        raise DymeError(f'open_clip has no model "{name}" with weights "{weights}". {JUDGE_ADVICE}')
    if not known.get("hf_hub"):
        return Diagnosis("ok", f"open_clip knows {name}:{weights}, and fetches it at the start.")
    repository, _, file = known["hf_hub"].rpartition("/")
    return _on_hub(
        repository, [file] if file else [HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME], JUDGE_ADVICE
    )


def _require_weights(folder: Path) -> None:
    # A clone without Git LFS has a pointer of about 130 bytes in place of each file.
    if not any(f.suffix in WEIGHT_SUFFIXES and f.stat().st_size > 1024 for f in folder.glob("*")):
        raise DymeError(f"{folder} has no weights. Copy it again; in a clone, run `git lfs pull`.")


def _on_hub(repository: str, files: list[str], advice: str) -> Diagnosis:
    """Check that the Hugging Face cache or hub has at least one of a repository's `files`."""

    def ask() -> Diagnosis:
        for file in files:
            try:
                get_hf_file_metadata(hf_hub_url(repository, file), timeout=TIMEOUT_SECONDS / 2)
                return Diagnosis(
                    "ok", f'"{repository}" is on the hub. The first start downloads it.'
                )
            except Exception as error:  # the hub and its HTTP client share no base class
                cause = type(error).__name__
        return Diagnosis(
            "fail",
            f'"{repository}" is not a folder, is not cached, and the hub does not give it '
            f"({cause}). {advice} A gated model needs HF_TOKEN.",
        )

    try:
        cached = [try_to_load_from_cache(repository, file) for file in files]
    except HFValidationError as error:
        raise DymeError(f'"{repository}" is neither a folder nor a hub id. {advice}') from error
    if any(isinstance(path, str) for path in cached):
        return Diagnosis("ok", f'"{repository}" is in the hub\'s cache.')
    return start_check(ask)()
