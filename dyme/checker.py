"""Checks in one process, with no server and no diffusion model: for a script, or `dyme check`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from dyme import demo
from dyme.arguments import checked
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import load_embedder
from dyme.errors import BadRequest
from dyme.judge.matcher import DEFAULT_MATCHER
from dyme.judge.verdict import CheckVerdict, verdict_on
from dyme.pictures import accepted, picture_bytes, read_picture
from dyme_adapters.canonical import digest_of
from dyme_adapters.release import fullest
from dyme_adapters.store import Store

if TYPE_CHECKING:
    from dyme.judge.inspector import Inspector


@dataclass(frozen=True, kw_only=True)
class Check(CheckVerdict):
    """A verdict, with what it was reached on. Nothing stores it, so it is its own receipt."""

    prompt: str | None
    list_sha256: str
    licensed: tuple[dict[str, str], ...]
    """What the prompt invokes under a licence."""
    sha256: str | None = None
    """The hash of the picture's file or, for a PIL image, of its upright RGB pixels."""
    judge: str | None = None
    """What looked at the picture."""

    @property
    def receipt(self) -> str:
        """An id to file it under: the SHA-256 of its fields, as JSON with sorted keys."""
        return digest_of(json.dumps(vars(self), sort_keys=True).encode())


class Checker:
    """Says which of a list's concepts a prompt or a picture holds.

    `judge` is an open_clip model or "none": by default a public CLIP, or for the demo's list the
    demo's. `matcher` looks for the list's reference pictures. Both are loaded for the first
    picture, so prompts need no torch. `store` is where `dyme train` left its calibrations.
    `licensed` names the concepts, series or brands that are allowed.
    """

    @checked
    def __init__(
        self,
        concepts: str | Path = demo.CONCEPTS,
        store: str | Path | None = None,
        *,
        judge: str | None = None,
        matcher: str = DEFAULT_MATCHER,
        licensed: Sequence[str] = (),
        embedder: str = "auto",
        device: str = "auto",
    ) -> None:
        self._listed = read_list_file(Path(concepts))
        self._list_sha256 = digest_of(Path(concepts).read_bytes())
        self._licensed = frozenset(map(self._id_of, licensed))
        self._guarded = self._listed.hierarchy.guarded_outside(self._licensed)
        self._resolver = Resolver(self._listed.hierarchy, load_embedder(embedder))
        if self._list_sha256 == digest_of(demo.CONCEPTS.read_bytes()):
            judge, store = judge or "demo", store or demo.STORE
        self._store = Store(store or demo.STORE, create=False)
        self._release = fullest(self._store.all_current()) if store else None
        if store and not self._release:
            raise BadRequest(
                "store", f"{store} has nothing that `dyme train` left. Check the path."
            )
        self._judge, self._matcher, self._device = judge, matcher, device

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each guess or doubt in the reading of the list."""
        return self._listed.warnings

    @checked
    def prompt(self, prompt: str) -> Check:
        """Check a prompt."""
        return self._check(prompt, None)

    @checked
    def image(self, image: Image.Image | bytes | str | Path, prompt: str | None = None) -> Check:
        """Check a PIL image, a file's bytes or its path, and its prompt if one is given."""
        if isinstance(image, Image.Image):
            data = (picture := accepted(image, "image")).tobytes()
        elif isinstance(image, bytes):
            picture = read_picture(data := image, "image")
        else:
            picture = read_picture(data := picture_bytes(Path(image)), str(image))
        check = self._check(prompt, picture)
        return replace(check, sha256=digest_of(data), judge=self._inspector.names(self._guarded))

    def _check(self, prompt: str | None, picture: Image.Image | None) -> Check:
        resolve, licensed = self._resolver.resolve, self._licensed
        resolution = resolve(prompt, licensed=licensed) if prompt else None
        spared = resolve(prompt).licensed_by(licensed) if prompt and licensed else ()
        looked = (
            self._inspector.hits([picture], self._guarded, self._release, "foreign")
            if picture
            else [{}]
        )
        hits = looked[0]
        unsought = self._inspector.warnings(self._guarded) if picture else ()
        if resolution and not hits:
            self._resolver.require_conclusive(resolution)
        return Check(
            **vars(verdict_on(self._listed.hierarchy, resolution, hits, unsought)),
            prompt=prompt,
            list_sha256=self._list_sha256,
            licensed=tuple(member.record() for member in spared),
        )

    def _id_of(self, name: str) -> str:
        ids = [concept.id for concept in self._listed.hierarchy.find(name)]
        if len(ids) == 1 or name in ids:
            return name if name in ids else ids[0]
        problem = f"could be {' or '.join(ids[:5])}. Give an id" if ids else "is not listed"
        raise BadRequest("licensed", f'has "{name}", which {problem}.')

    @cached_property
    def _inspector(self) -> "Inspector":
        from dyme.judge.inspector import Inspector
        from dyme.judge.judge import open_judge
        from dyme.judge.matcher.matcher import PictureMatcher
        from dyme.models.device import choose_device

        device = choose_device(self._device, cpu_will_do=True)
        judge = open_judge(self._judge, None, self._store, device=device)
        matched = self._listed.pictures and self._matcher != "none"
        matcher = PictureMatcher(self._matcher, device, self._listed.png) if matched else None
        if not (inspector := Inspector(judge, matcher)):
            raise BadRequest("judge", "is none, and no reference picture is matched. Give a judge.")
        return inspector
