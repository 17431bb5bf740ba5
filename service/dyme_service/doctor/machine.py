"""Could this machine run a worker? Models are looked for, and neither downloaded nor loaded."""

import json
from pathlib import Path

from dyme import demo
from dyme.models.options import Dtype
from dyme_adapters.errors import DymeError
from dyme_service.doctor.finding import PATIENCE, Finding, begin

NETWORKS = ("unet", "vae", "text_encoder", "text_encoder_2")
WEIGHTS = (".safetensors", ".bin", ".pt", ".pth")
GIVE_MODEL = "Give --model demo, a hub id or a diffusers folder."
GIVE_JUDGE = "Give --judge NAME:WEIGHTS, hf-hub:ID, a folder or none."


def check_device(dtype: Dtype, model: str) -> Finding:
    import torch

    if torch.cuda.is_available():
        card, dtype = torch.cuda.get_device_properties(), "float16" if dtype == "auto" else dtype
        torch.ones(1, device="cuda").add(1).item()  # Fails if torch has no kernels for this card.
        if dtype == "bfloat16" and not torch.cuda.is_bf16_supported(including_emulation=False):
            return Finding("warn", f"{card.name} has no native bfloat16. Give --dtype float16.")
        return Finding("ok", f"{card.name}, {card.total_memory / 2**30:.0f} GiB, in {dtype}.")
    if dtype == "float16":
        return Finding("warn", "No GPU, and float16 is slow on most CPUs. Give --dtype auto.")
    text = f"The CPU, in {'float32' if dtype == 'auto' else dtype}."
    if model in demo.BUNDLED:
        return Finding("ok", text)
    cause = "check `nvidia-smi`" if torch.version.cuda else "install a CUDA build of torch"
    return Finding("warn", f"{text} A full-size model will be slow. If there is a GPU, {cause}.")


def check_model(source: str) -> Finding:
    folder = Path(demo.BUNDLED.get(source, source)).expanduser()
    if not folder.is_dir():
        return _on_hub(source, ["model_index.json"], GIVE_MODEL)
    if not (index := folder / "model_index.json").is_file():
        raise DymeError(f"{folder} has no {index.name}. {GIVE_MODEL}")
    parts = json.loads(index.read_bytes())
    if "unet" not in parts:
        raise DymeError(f"{folder} has no U-Net. Give Stable Diffusion 1.x, 2.x or XL.")
    for network in filter(parts.get, NETWORKS):
        _require_weights(folder / network)
    return Finding("ok", f'"{source}" is in {folder}.')


def check_judge(source: str | None, model: str) -> Finding:
    if source == "none":
        advice = "Leave out --judge none to have both."
        return Finding("warn", f"The guard is off, and adapters are not verified. {advice}")
    if (source or model) in demo.BUNDLED:
        source = str(demo.JUDGE)
    elif not source:
        from dyme.judge.judge import PUBLIC_CLIP

        source = PUBLIC_CLIP
    if (folder := Path(source.removeprefix("local-dir:")).expanduser()).is_dir():
        if not (folder / "open_clip_config.json").is_file():
            raise DymeError(f"{folder} has no open_clip_config.json. {GIVE_JUDGE}")
        _require_weights(folder)
        return Finding("ok", f"It is in {folder}.")
    if source.startswith("hf-hub:"):
        return _on_hub(source.removeprefix("hf-hub:"), ["open_clip_config.json"], GIVE_JUDGE)
    return _named_judge(*source.partition(":")[::2])


def _named_judge(name: str, weights: str) -> Finding:
    import open_clip
    from open_clip.constants import HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME

    if name in open_clip.list_models() and Path(weights).is_file():
        return Finding("ok", f"{name} is in {weights}.")
    if not (known := open_clip.get_pretrained_cfg(name, weights)):
        raise DymeError(f'open_clip has no model "{name}" with weights "{weights}". {GIVE_JUDGE}')
    if not known.get("hf_hub"):
        return Finding("ok", f"open_clip knows {name}:{weights}, and fetches it at the start.")
    repository, _, file = known["hf_hub"].rpartition("/")
    return _on_hub(
        repository, [file] if file else [HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME], GIVE_JUDGE
    )


def _require_weights(folder: Path) -> None:
    # A clone without Git LFS has a pointer of about 130 bytes in place of each file.
    if not any(f.suffix in WEIGHTS and f.stat().st_size > 1024 for f in folder.glob("*")):
        raise DymeError(f"{folder} has no weights. Copy it again; in a clone, run `git lfs pull`.")


def _on_hub(repository: str, files: list[str], advice: str) -> Finding:
    """Any one of `files` will do."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    def ask() -> Finding:
        for file in files:
            try:
                get_hf_file_metadata(hf_hub_url(repository, file), timeout=PATIENCE / 2)
                return Finding("ok", f'"{repository}" is on the hub. The first start downloads it.')
            except Exception as error:  # the hub and its HTTP client share no base class
                cause = type(error).__name__
        return Finding(
            "fail",
            f'"{repository}" is not a folder, is not cached, and the hub does not give it '
            f"({cause}). {advice} A gated model needs HF_TOKEN.",
        )

    try:
        cached = [try_to_load_from_cache(repository, file) for file in files]
    except HFValidationError as error:
        raise DymeError(f'"{repository}" is neither a folder nor a hub id. {advice}') from error
    if any(isinstance(path, str) for path in cached):
        return Finding("ok", f'"{repository}" is in the hub\'s cache.')
    return begin(ask)()
