"""Upload, amend and withdraw takedown notices. Each is one policy version, or nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath

import structlog
from sqlalchemy import Connection, select, update

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import ListLimits, read_list
from dyme.concepts.lists.references import Finder, among, beside
from dyme.concepts.resolver import Resolver
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_service.auth.actor import COMMAND_LINE, Actor
from dyme_service.db.database import now
from dyme_service.db.schema import storable
from dyme_service.db.tables import notice_files, notices
from dyme_service.errors import Conflict, NotFound
from dyme_service.fields import MAX_LABEL, label, moment
from dyme_service.policy.notices.notice import LIVE, Notice, Submission, load
from dyme_service.policy.notices.pictures import picture_warnings, pictures_of
from dyme_service.policy.notices.preview import RECENT_PROMPTS, Preview, Reach, by_names
from dyme_service.policy.notices.recording import ParsedNotice, check_amendable, enter, twin_of
from dyme_service.policy.policies import Policies
from dyme_service.policy.risk import risks

log = structlog.get_logger()


class Notices:
    def __init__(
        self,
        policies: Policies,
        limits: ListLimits,
        recent_prompts: Callable[[int], Sequence[str]] = lambda limit: (),
    ) -> None:
        self._policies, self.limits, self._recent_prompts = policies, limits, recent_prompts

    def upload(self, submission: Submission, by: Actor) -> Notice:
        """Put a list in force, now or on its date. A repeat gives the first notice."""
        parsed = self.read(submission)
        with self._policies.change(by) as change:
            twin = twin_of(change, parsed)
            notice_id = twin or enter(change, parsed)
        notice = self.get(notice_id)
        if twin:
            repeat = f"This file was already uploaded, as notice {twin}. Nothing has changed."
            return replace(notice, warnings=(repeat, *notice.warnings), repeated=True)
        return notice

    def preview(self, submission: Submission) -> Preview:
        """What uploading a list would do. Nothing is changed."""
        parsed, policy = self.read(submission), self._policies.current()
        listed, before, replaces = parsed.hierarchy, policy.hierarchy, parsed.submission.replaces
        with self._policies.database.read() as tx:
            moment = now(tx)
            if replaces:
                check_amendable(tx, replaces)
        kept = policy.scope.without(replaces) if replaces else before
        prompts = self._recent_prompts(RECENT_PROMPTS)
        return Preview(
            policy.version,
            scheduled=(parsed.submission.effective_at or moment) > moment,
            concepts=listed.leaves,
            new=tuple(c for c in listed.leaves if c.id not in before),
            covered=tuple(c for c in listed.leaves if c.id in before),
            lifted=tuple(c for c in before.leaves if c.id not in kept and c.id not in listed),
            risky=risks(listed),
            recent_prompts=Reach.of(prompts, by_names(listed)) if prompts else Reach(0, 0, (), {}),
            warnings=parsed.warnings,
        )

    def upload_once(self, path: Path) -> None:
        """Upload a list given at start, unless this database has ever had it, with its pictures."""
        file = path.read_bytes()
        digest = digest_of(file)
        same = select(notices).filter_by(digest=digest)
        try:
            parsed = self.read(Submission(file, path.name), beside(path, self.limits.picture))
        except DymeError as error:
            with self._policies.database.read() as tx:
                if not tx.scalar(same):
                    raise
            log.warning("list_warning", warning=f"{error} It stays in force as it was first read.")
            return

        def had(tx: Connection) -> bool:
            return any(parsed.adds_nothing_to(notice.hierarchy) for notice in load(tx, same))

        with self._policies.database.read() as tx:
            if had(tx):
                return
        conflict = self._policies.watermark.conflict()
        if conflict and not conflict.mended_by(digest):
            advice = f"{path.name} was not uploaded: start the server again afterwards."
            log.error("policy_behind", error=f"{conflict} {advice}")
            return
        with self._policies.change(COMMAND_LINE, despite=conflict) as change:
            if not had(change.tx):
                enter(change, parsed)
        for warning in parsed.warnings:
            log.warning("list_warning", warning=warning)

    def withdraw(self, notice_id: str, by: Actor) -> Notice:
        """End a notice, lifting what no other covers. Doing it twice does no harm."""
        with self._policies.change(by) as change:
            row = change.tx.execute(select(notices).filter_by(id=notice_id)).first()
            if row and row.status == "replaced":
                raise Conflict(f"This notice was amended. Withdraw notice {row.replaced_by}.")
            if row and row.status in LIVE:
                ended = {"status": "withdrawn", "ended_at": change.now}
                change.tx.execute(update(notices).filter_by(id=row.id).values(ended))
                change.record("hierarchy", "notice.withdrawn", row.id, reference=row.reference)
        return self.get(notice_id)

    def get(self, notice_id: str) -> Notice:
        scope = self._policies.current().scope
        with self._policies.database.read() as tx:
            found = load(tx, select(notices).filter_by(id=notice_id), scope.notices)
        if not found:
            raise NotFound("No notice has that id. The list of takedowns shows their ids.")
        notice = found[0]
        if scope.warnings and any(c.descriptions for c in notice.hierarchy.values()):
            return replace(notice, warnings=tuple(dict.fromkeys(scope.warnings + notice.warnings)))
        return notice

    def newest(self, limit: int = 100, offset: int = 0) -> list[Notice]:
        known = self._policies.current().scope.notices
        query = select(notices).order_by(notices.c.number.desc()).limit(limit).offset(offset)
        with self._policies.database.read() as tx:
            return load(tx, query, known)

    def amendable(self) -> list[Notice]:
        """The live lists, newest first."""
        return [n for n in reversed(self._policies.current().scope.notices) if n.kind == "list"]

    def lifted_without(self, notice: Notice) -> list[Concept]:
        """The unit concepts that withdrawing a notice would lift, as no other covers them."""
        kept = self._policies.current().scope.without(notice.id)
        return [leaf for leaf in notice.hierarchy.leaves if leaf.id not in kept]

    def original(self, notice: Notice) -> bytes:
        """The file, byte for byte as it was uploaded."""
        with self._policies.database.read() as tx:
            query = select(notice_files.c.original).filter_by(notice_id=notice.id)
            return bytes(tx.execute(query).scalar_one())

    def read(self, submission: Submission, find: Finder | None = None) -> ParsedNotice:
        """Check and parse a submission. An amendment may name the pictures of its notice."""
        effective_at = submission.effective_at
        checked = replace(
            submission,
            filename=storable(PureWindowsPath(submission.filename).name)[-MAX_LABEL:] or "list",
            reference=label("reference", submission.reference),
            claimant=label("claimant", submission.claimant),
            effective_at=effective_at and moment("effective_at", effective_at),
            replaces=label("replaces", submission.replaces or "") or None,
        )
        with self._policies.database.read() as tx:
            earlier = pictures_of(tx, checked.replaces) if checked.replaces else ()
            was = select(notices.c.action).filter_by(id=checked.replaces)
            action = checked.action or tx.scalar(was) or "erase"
        find = find or among([*earlier, *checked.pictures])
        found = read_list(checked.file, checked.filename, self.limits, find)
        hierarchy = found.hierarchy.refusing() if action == "refuse" else found.hierarchy
        unused = picture_warnings(found.pictures, checked.pictures, earlier)
        checked = replace(checked, pictures=found.pictures, action=action)
        # An embedder may have to be downloaded, so it is not tried here: `get` tells if it failed.
        described = Hierarchy(islice((c for c in found.hierarchy.values() if c.descriptions), 1))
        unmatched = () if self._policies.embedder else Resolver(described).warnings
        return ParsedNotice(checked, hierarchy, (*unmatched, *unused, *found.warnings))
