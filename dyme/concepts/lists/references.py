"""A claimant's reference pictures, and how the names in a list's cells find them."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath

from dyme.concepts.concept import Reference
from dyme.concepts.lists.limits import BadList, ListLimits, ListTooLarge
from dyme.pictures import BadPicture, PictureLimits, picture_bytes, read_picture
from dyme_adapters.canonical import digest_of

MIN_SIDE, STORED_SIDE = 16, 512
"""A reference picture's shortest allowed side, and its stored copy's longest, in pixels."""
_SEPARATOR = re.compile(r"[;|\n]|(?:(?<=\.\w{3})|(?<=\.\w{4})),")


@dataclass(frozen=True)
class ReferencePicture:
    """A claimant's picture of a concept, decoded and reduced."""

    name: str
    digest: str
    """The SHA-256 of the file as it was sent."""
    png: bytes = field(repr=False)
    """An upright, reduced copy with no metadata: all that dyme keeps or shows."""


Finder = Callable[[str], ReferencePicture | None]
"""A function from a file name in a list's cell to that picture, or to None if it is missing."""


def read_reference(data: bytes, name: str, limits: PictureLimits) -> ReferencePicture:
    """Decode and reduce one reference picture, or raise `BadPicture` with its name."""
    name = _relative(name).as_posix()[-200:]
    image, file = read_picture(data, name, limits, alpha=True), io.BytesIO()
    image.thumbnail((STORED_SIDE, STORED_SIDE))
    if min(image.size) < MIN_SIDE:
        raise BadPicture(name, "the picture is too small or too narrow. Send a larger copy.")
    if len(image.convert("RGBa").getcolors(1) or ()) == 1:
        raise BadPicture(name, "the picture is blank. Send one that shows the concept.")
    image.save(file, "png", compress_level=3)
    return ReferencePicture(name, digest_of(data), file.getvalue())


def file_key(name: str) -> str:
    """Normalise a file name, so that its spellings on Windows, on macOS and in a cell are equal."""
    return unicodedata.normalize("NFKC", _relative(name).as_posix()).casefold()


def _relative(name: str) -> PureWindowsPath:
    """Parse a file name as a relative path. One that leaves the list's folder loses its folders."""
    path = PureWindowsPath(name.strip())
    return PureWindowsPath(path.name) if path.anchor or ".." in path.parts else path


def _base(name: str) -> str:
    return file_key(name).rpartition("/")[2]


def latest(pictures: Iterable[ReferencePicture]) -> tuple[ReferencePicture, ...]:
    """Drop each picture whose file name a later picture also has."""
    return tuple({file_key(picture.name): picture for picture in pictures}.values())


def among(pictures: Iterable[ReferencePicture]) -> Finder:
    """Make a lookup among uploaded pictures. Browsers send a file's name without its folder."""
    by_name = {file_key(picture.name): picture for picture in pictures}
    return lambda name: by_name.get(file_key(name)) or by_name.get(_base(name))


def beside(list_file: Path, limits: PictureLimits) -> Finder:
    """Make a lookup for pictures in the list file's folder, or in its subfolders."""
    folder = list_file.absolute().parent

    @cache
    def files_in(inner: Path) -> dict[str, Path]:
        return {file_key(path.name): path for path in inner.glob("*") if path.is_file()}

    @cache
    def find(name: str) -> ReferencePicture | None:
        inner = folder / _relative(name).parent.as_posix()
        if path := files_in(inner).get(_base(name)) or files_in(folder).get(_base(name)):
            data = picture_bytes(path, limits)
            return read_reference(data, str(path.relative_to(folder)), limits)
        return None

    return find


class PictureCells:
    """Reads the `pictures` cells of one list, and keeps the pictures that they name."""

    def __init__(self, find: Finder, limits: ListLimits) -> None:
        self._find, self._limits = find, limits
        self.named: dict[Reference, ReferencePicture] = {}
        self._folders: dict[Reference, PureWindowsPath] = {}

    def read(self, cell: str, place: str) -> tuple[Reference, ...]:
        names = (name.strip().strip('"“”') for name in _SEPARATOR.split(cell))
        return tuple(dict.fromkeys(self._reference(name, place) for name in names if name))

    def _reference(self, name: str, place: str) -> Reference:
        if len(name) > 255 or not (picture := self._find(name)):
            raise MissingPicture(
                place,
                f'there is no picture "{name[:100]}". Upload that file with the list, or put it in '
                "the list's folder. The cell takes file names, not links.",
            )
        reference = Reference(picture.name, picture.digest)
        self.named[reference], folder = picture, PureWindowsPath(name).parent
        if folder.name and self._folders.setdefault(reference, folder) != folder:
            raise MissingPicture(
                place, f'"{picture.name}" is named in two folders. Give each file its own name.'
            )
        if len(self.named) > self._limits.max_pictures:
            raise too_many_pictures(place, self._limits)
        return reference


class MissingPicture(BadList):
    """A cell names a picture that did not come with the list."""


def too_many_pictures(place: str, limits: ListLimits) -> ListTooLarge:
    return ListTooLarge(
        place, f"more than {limits.max_pictures:,} pictures. Split it into several lists."
    )
