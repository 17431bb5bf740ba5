"""Reads the files given to `dyme recover`, taking only the lists and pictures that were lost."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dyme.concepts.lists import ListLimits
from dyme.concepts.lists.references import Finder, ReferencePicture, among, beside
from dyme.pictures import BadPicture
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_service.errors import NotFound
from dyme_service.policy.notices.notice import LIVE, Submission
from dyme_service.policy.notices.pictures import ReferencePictures
from dyme_service.policy.notices.recording import ParsedNotice
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.watermark_file import Columns

ANY_LIST = ListLimits(max_bytes=1 << 30, max_rows=10**7, max_depth=64, max_pictures=10**4)
"""Limits wide enough for any lost list, since those of the server that took it are not known."""


class LostPicture(DymeError):
    """No file that was given has the SHA-256 of a lost notice's reference picture."""


class GivenLists:
    """The given files by SHA-256. One list may be in several folders, with different pictures."""

    def __init__(self, policies: Policies, files: Sequence[Path]) -> None:
        self._reader = Notices(policies, ANY_LIST)
        self._stored = ReferencePictures(policies.database)
        self._beside = {file: beside(file, ANY_LIST.picture) for file in files}
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._files[digest_of(file.read_bytes())].append(file)

    def lost(self, row: Columns, pictures: Mapping[str, str] | None) -> ParsedNotice | None:
        """Read a lost notice, given its pictures' hashes by name. None if it was not given.

        A missing picture raises, unless its notice has ended and so protects nothing.
        """
        if not (files := self._files.get(row["digest"])):
            return None
        submission = Submission(files[0].read_bytes(), row["filename"], action=row.get("action"))
        find = self._exactly(pictures, files[0]) if pictures else self._beside[files[0]]
        try:
            return self._reader.read(submission, find)
        except LostPicture:
            if row["status"] in LIVE:
                raise
            return None

    def other_than(self, digests: Collection[str]) -> list[ParsedNotice]:
        """Read the files that have none of these hashes, as new notices."""
        new = (files[0] for digest, files in self._files.items() if digest not in digests)
        return [self._reader.read(Submission(f.read_bytes(), f.name), self._beside[f]) for f in new]

    def _exactly(self, digests: Mapping[str, str], file: Path) -> Finder:
        """Find pictures by their hashes: beside any given list, or kept from an amended notice."""
        wanted = among(ReferencePicture(name, digest, b"") for name, digest in digests.items())

        def find(name: str) -> ReferencePicture | None:
            if not (lost := wanted(name)):
                return None
            with suppress(NotFound):
                return replace(lost, png=self._stored.png(lost.digest))
            for find_beside in self._beside.values():
                with suppress(BadPicture):
                    if (found := find_beside(name)) and found.digest == lost.digest:
                        return replace(lost, png=found.png)
            raise LostPicture(
                f'{file} came with a reference picture "{lost.name}" whose SHA-256 is '
                f"{lost.digest}, and no file of that name beside the lists has it. Put that "
                "picture there. If it is gone, recover without this list and upload it anew."
            )

        return find
