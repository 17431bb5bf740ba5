"""Finds the regions of an input picture that show listed concepts.

No adapter removes what a picture brings, so a listed concept's region is drawn again from noise.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.erasure.locating import Hits, Look, located
from dyme.errors import SHOWS, ConceptRefused, InputBlocked, quoted
from dyme.inputs import InputPicture
from dyme.request import Region, Request

MAX_REGIONS = 8
"""Refuse an input picture that shows listed concepts in more regions than this."""
UNCHECKED = "The input picture was not checked for listed concepts, as no guard enforces them."


@dataclass
class InputCheck:
    """One image's input, and the regions of it that have been found to show listed concepts."""

    picture: InputPicture
    regions: tuple[Region, ...] = ()
    found: tuple[str, ...] = ()
    """The ids of the concepts in the picture. They are erased, so that none is drawn back."""
    clear: bool = False
    """Whether the picture was checked, and shows nothing listed outside the regions."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.picture.warnings + (() if self.clear else (UNCHECKED,))

    async def search(self, concepts: Mapping[str, Concept], look: Look) -> None:
        """Take regions out of the picture until the rest is clear, or raise InputBlocked."""
        while hits := await look(rest := self.picture.without(self.regions)):
            if refused := [concepts[id].name for id in hits if concepts[id].action == "refuse"]:
                raise ConceptRefused(refused, SHOWS)
            clearest = concepts[max(hits, key=lambda id: hits[id][0])]
            if len(self.regions) == MAX_REGIONS or not await self._add(rest, clearest, hits, look):
                shows = f"{SHOWS} {quoted([clearest.name])}"
                raise InputBlocked(f"{shows}, over too much of it to redraw. Send another picture.")
            self.found = tuple(dict.fromkeys([*self.found, clearest.id]))
        self.clear = True

    async def redraw_too(
        self, image: Image, hits: Hits, concepts: Mapping[str, Concept], look: Look
    ) -> None:
        """Add the regions of the guard's hits in the output, which the input may have brought."""
        for id in hits:
            await self._add(image, concepts[id], hits, look)

    async def _add(self, image: Image, concept: Concept, hits: Hits, look: Look) -> bool:
        """Add the concept's region. Gives False if the concept fills the picture, as styles do."""
        if concept.kind == "style":
            return False
        box = await located(image, concept.id, *hits[concept.id], look)
        if partial := box != (0, 0, *image.size):
            self.regions += (Region(concept.id, concept.name, box),)
        return partial

    def explained(self, resolution: Resolution) -> Resolution:
        """The resolution, with the reason `picture` for each member that the input showed."""
        members = (
            replace(m, reason="picture")
            if m.reason == "guard" and m.concept.id in self.found
            else m
            for m in resolution.members
        )
        return replace(resolution, members=tuple(members))

    def applied_to(self, request: Request) -> Request:
        """The request at the picture's size, with the regions to redraw."""
        assert request.edit
        width, height = self.picture.image.size
        edit = replace(request.edit, redrawn=self.regions)
        return replace(request, width=width, height=height, edit=edit)


def input_remarks(request: Request) -> Iterator[str]:
    """Warn the caller if parts of the input picture are drawn again."""
    if request.edit and (names := list(dict.fromkeys(each.name for each in request.edit.redrawn))):
        yield (
            f"The picture showed {quoted(names)}. That part of the input was drawn again from "
            "noise, whatever the mask and the strength."
        )
