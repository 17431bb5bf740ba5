"""All that looks at a picture, as one: for the server, `Pipeline` and `Checker` alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from dyme.concepts.concept import Concept
from dyme.judge.hit import Hit
from dyme.judge.judge import Judge
from dyme.judge.matcher.matcher import PictureMatcher
from dyme_adapters.release import Release


@dataclass(frozen=True)
class Inspector:
    """The judge, which knows concepts by name, and the matcher, which knows them by picture."""

    judge: Judge | None
    matcher: PictureMatcher | None

    def __bool__(self) -> bool:
        """Whether it can see anything."""
        return bool(self.judge or self.matcher)

    def hits(
        self,
        images: Sequence[Image.Image],
        concepts: Sequence[Concept],
        release: Release | None = None,
    ) -> list[dict[str, Hit]]:
        """For each image, what either sees, by id. The matcher's box is the tighter, so it wins."""
        nothing = [dict[str, Hit]() for _ in images]
        matched = self.matcher.hits(images, concepts) if self.matcher else nothing
        judged = self.judge.hits(images, concepts, release) if self.judge else nothing
        return [by_name | by_picture for by_name, by_picture in zip(judged, matched, strict=True)]
