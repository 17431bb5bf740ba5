"""FID against a folder of reference images, by torchmetrics, in a network of the user's choice."""

import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor

from dyme.detection.detector import Detector
from dyme.pictures import picture_bytes, read_picture
from dyme_adapters.errors import DymeError
from dyme_training.batching import batches
from dyme_training.evaluation.metrics import Estimate

Network = Callable[[Sequence[Image.Image]], Tensor]
Transform = Callable[[Image.Image], Tensor]
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
BATCH = 32
FOLDS, STUDENT_T = 5, 2.776
"""The jackknife's folds, and Student's t for a 95% interval with one degree of freedom fewer."""


class Fidelity:
    """Measures FID against the images in `reference`.

    `features` is "inception", "judge", or "timm:" and a model's name.
    """

    def __init__(
        self, reference: Path, features: str, judge: Detector | None, device: torch.device
    ) -> None:
        try:
            from torchmetrics.image.fid import FrechetInceptionDistance
        except ImportError as error:
            raise DymeError("FID needs torchmetrics. Install dyme with its eval extra.") from error
        files = sorted(file for file in reference.rglob("*") if file.suffix.lower() in SUFFIXES)
        if len(files) < 2:
            raise DymeError(f"{reference} must hold two or more PNG, JPEG or WebP images for FID.")
        self.name, self._network = _network(features, judge, device)
        self.references = len(files)
        images = (read_picture(picture_bytes(file), str(file)) for file in files)
        real = torch.cat([self.features(batch) for batch in batches(images, BATCH)])
        self._metric = FrechetInceptionDistance(
            _Precomputed(real.shape[1]), reset_real_features=False
        )
        self._metric.update(real.double(), real=True)

    @torch.no_grad()
    def features(self, images: Sequence[Image.Image]) -> Tensor:
        return self._network(images).float().cpu()

    def __call__(self, features: Sequence[bytes]) -> Estimate | None:
        """Gives the FID of pictures with these features, or None if they are too few.

        FID grows as the images get fewer. The interval is of sampling, and not of that bias.
        """
        if len(features) < FOLDS:
            return None
        rows = torch.frombuffer(bytearray().join(features), dtype=torch.float32)
        rows = rows.view(len(features), -1).double()
        folds = torch.arange(len(rows)) % FOLDS
        value = self._distance(rows)
        partial = [self._distance(rows[folds != fold]) for fold in range(FOLDS)]
        half = STUDENT_T * math.sqrt((FOLDS - 1) * statistics.pvariance(partial))
        return Estimate(value, max(0, value - half), value + half, len(rows))

    def _distance(self, features: Tensor) -> float:
        self._metric.reset()
        self._metric.update(features, real=False)
        return float(self._metric.compute())


class _Precomputed(nn.Identity):
    """An identity feature network, which hands torchmetrics features computed beforehand."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.num_features = width


def _network(features: str, judge: Detector | None, device: torch.device) -> tuple[str, Network]:
    if features == "judge" and judge:
        # Unit vectors at the logits' scale, so that the distances are not all fractions.
        scale = judge.encoder.network.logit_scale.exp().item()
        return f"the judge ({judge.name})", lambda batch: scale * judge.encoder.wholes(batch)
    is_timm = features.startswith("timm:")
    if not is_timm and features != "inception":
        raise DymeError("--features must be inception, timm:NAME, or judge when there is one.")
    try:
        network, transform = _timm(features.removeprefix("timm:")) if is_timm else _inception()
    except Exception as error:  # the hubs and timm share no base class
        raise DymeError(
            f'The feature network "{features}" cannot be loaded: {error}\n'
            "Choose another with --features: inception, judge or timm:NAME."
        ) from error
    name, network = features if is_timm else "Inception-v3", network.to(device)
    return name, lambda images: network(torch.stack([*map(transform, images)]).to(device))


def _inception() -> tuple[nn.Module, Transform]:
    from torchmetrics.image.fid import FrechetInceptionDistance

    # Bicubic with antialiasing, as in the clean-FID that the paper cites.
    return FrechetInceptionDistance().inception, lambda each: pil_to_tensor(each.resize((299, 299)))


def _timm(name: str) -> tuple[nn.Module, Transform]:
    import timm

    network = timm.create_model(name, pretrained=True, num_classes=0).eval()
    return network, timm.data.create_transform(**timm.data.resolve_model_data_config(network))
