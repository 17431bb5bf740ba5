"""All that looks at a picture, as one: for the server, `Pipeline` and `Checker` alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from dyme.concepts.concept import Concept
from dyme.errors import quoted
from dyme.judge.hit import Hit, Origin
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

    def names(self, concepts: Sequence[Concept]) -> str | None:
        """The models that look for these concepts, for a receipt."""
        matcher = self.matcher if any(concept.pictures for concept in concepts) else None
        return " and ".join(each.name for each in (self.judge, matcher) if each) or None

    def warnings(self, concepts: Sequence[Concept]) -> tuple[str, ...]:
        """What it cannot look for among these, so that nobody takes its silence for absence."""
        found = []
        if not self.judge and (names := [c.name for c in concepts if not c.pictures]):
            found.append(f"There is no judge, so the picture was not searched for {quoted(names)}.")
        if not self.matcher and (names := [c.name for c in concepts if c.pictures]):
            found.append(f"There is no matcher, so no reference of {quoted(names)} was compared.")
        return tuple(found)

    def hits(
        self,
        images: Sequence[Image.Image],
        concepts: Sequence[Concept],
        release: Release | None = None,
        origin: Origin = "drawn",
    ) -> list[dict[str, Hit]]:
        """For each image, what either sees, by id. The matcher's box is the tighter, so it wins."""
        nothing = [dict[str, Hit]() for _ in images]
        matched = self.matcher.hits(images, concepts) if self.matcher else nothing
        judged = self.judge.hits(images, concepts, release, origin) if self.judge else nothing
        return [by_name | by_picture for by_name, by_picture in zip(judged, matched, strict=True)]
