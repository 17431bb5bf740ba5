"""Vets, previews and suggests the aliases that an officer adds to a concept from a review."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dyme.concepts.concept import Concept, slug, upwards
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists.names import is_common, is_plain_phrase
from dyme.concepts.resolution import Member
from dyme.concepts.resolver import Resolver
from dyme.errors import quoted
from dyme_adapters.canonical import digest_of
from dyme_service.errors import Invalid
from dyme_service.fields import MAX_LABEL_CHARS
from dyme_service.policy.licences import Licence, Licences
from dyme_service.policy.notices.preview import PromptMatches, Risk, by_names
from dyme_service.policy.snapshot import Scope, with_aliases

MAX_SUGGESTED_WORDS = 4
"""The longest alias that is suggested. More words are a description, and not a name."""
_STOP_WORDS = "a an the of in on at to by for from with and or as is are it its this that"
_STYLE_WORDS = (
    "artstation deviantart pixiv behance cgsociety trending octane unreal vray render rendered "
    "rendering hd uhd hdr 2d 3d 4k 8k 16k bokeh cinematic photorealistic hyperrealistic realistic "
    "masterpiece detailed highres quality photo photograph picture image portrait painting "
    "illustration art artwork style 1girl 1boy"
)
_STOP, _STYLE = set(_STOP_WORDS.split()), set(_STYLE_WORDS.split())
_FILLER = _STOP | _STYLE | {"engine", "highly", "digital", "concept", "best", "high"}
"""Stop words and style words, as in "trending on artstation". Alone they cannot be an alias."""
_WORD = re.compile(r"\w+(?:['’-]\w+)*")


@dataclass(frozen=True)
class AliasPreview:
    """What adding an alias to a listed concept would match, and what it would put at risk."""

    concept: str
    alias: str
    context: bool
    risky: tuple[Risk, ...]
    needs_consent: bool
    recent_prompts: PromptMatches
    """The recent prompts that do not match the concept today, and would with the alias."""
    matches_prompt: bool
    """Whether the prompt under review would match the concept once the alias is added."""
    touched: tuple[Concept, ...]
    licences: tuple[Licence, ...]
    """The active licences for other concepts whose names overlap with the alias."""
    digest: str
    """See `ProposedAlias.digest`."""


@dataclass(frozen=True)
class ProposedAlias:
    """A new name that an officer proposes for a concept, checked against the listed names."""

    text: str
    concept: Concept
    scope: Scope
    in_context: bool = False

    @property
    def listing(self) -> Concept:
        """The concept with only this alias, as the notice that adds the alias will store it."""
        names = (self.text,)
        return Concept(self.concept.path, names, context_aliases=names if self.in_context else ())

    @property
    def digest(self) -> str:
        """A hash of the words, their scope and their risks, to tie a confirmation to a preview."""
        return digest_of(repr((self.listing, self.risks)).encode())

    @cached_property
    def refusal(self) -> str | None:
        """Why the alias is refused (it names nothing, another concept, or is not new), or None."""
        words = _WORD.findall(self.text.lower())
        if not any(map(str.isalnum, self.text)):
            return "alias must hold the words of the prompt that name the concept."
        if _FILLER.issuperset(words) or (len(self.text) == 1 and self.text.isascii()):
            return f'"{self.text}" names nothing, and is in countless unrelated prompts.'
        names = {*map(slug, (self.concept.name, *self.concept.aliases))}
        if not self.in_context:  # It may widen an alias that counts only in context.
            names -= {*map(slug, self.concept.context_aliases)}
        if slug(self.text) in names:
            return f'"{self.text}" is already a name of "{self.concept.name}". Dismiss this review.'
        owners = [*self.scope.upcoming.find(self.text)]
        owners += [m.concept for m in self.named if _WORD.findall(m.matched.lower()) == words]
        if owners and all(owner.id != self.concept.id for owner in owners):
            return (
                f'"{self.text}" already names "{owners[0].name}", which is listed. Prompts for it '
                f'would be read as "{self.concept.name}", even under a licence for it.'
            )
        return None

    @cached_property
    def named(self) -> tuple[Member, ...]:
        """The listed concepts that the alias's words already match, if sent as a prompt."""
        members = self.scope.resolver.resolve(self.text).members
        return tuple(m for m in members if m.reason in ("name", "alias", "typo"))

    @cached_property
    def touched(self) -> tuple[Concept, ...]:
        """The other listed concepts whose names the alias contains, or is contained in."""
        found = {member.concept.id: member.concept for member in self.named}
        words = set(_WORD.findall(self.text.casefold())) - _STOP
        alone = Resolver(Hierarchy([Concept((self.text,), kind=self.concept.kind)]))
        for other in self.scope.upcoming.values():
            for name in (other.name, *other.aliases):
                if any(word in name.casefold() for word in words) and alone.resolve(name).members:
                    found[other.id] = other
        # Naming a series invokes all that is under it anyway.
        return tuple(c for c in found.values() if c.id not in upwards(self.concept.id))

    @property
    def needs_consent(self) -> bool:
        """Whether the officer must accept risks: an everyday word, or an overlapping name."""
        return bool(self.touched) or (is_common(self.text) and not self.in_context)

    @property
    def risks(self) -> tuple[Risk, ...]:
        reasons = []
        has_relatives = bool(self.concept.parent or self.scope.hierarchy.children(self.concept.id))
        if self.in_context and not has_relatives:
            reasons.append("It counts only beside another name from its brand, and there is none.")
        if not self.in_context and (is_common(self.text) or is_plain_phrase(self.text)):
            reasons.append(
                "It is everyday language, so prompts that use it in its everyday sense will match."
                + " If that is too wide, have it count only in context." * has_relatives
            )
        if self.touched:
            names = quoted([concept.name for concept in self.touched])
            reasons.append(
                f"It overlaps with {names}. Their prompts may be misread, even under a licence."
            )
        return tuple(Risk(self.concept.id, self.text, reason) for reason in reasons)

    def check(self, *, accept_risks: bool) -> None:
        if self.refusal:
            raise Invalid("alias", self.refusal)
        if not accept_risks and self.needs_consent:
            reasons = " ".join(risk.reason for risk in self.risks)
            raise Invalid(
                "alias",
                f'"{self.text}" was not added. {reasons} To add it anyway, preview it and accept '
                "its risks (accept_risks).",
            )

    def preview(self, prompt: str, recent: Sequence[str], licences: Licences) -> AliasPreview:
        """Try the alias on its review's `prompt` and on `recent` prompts. Nothing is changed."""
        self.check(accept_risks=True)
        id = self.concept.id
        # No name outside the concept's brand bears on whether it is invoked.
        brand = Hierarchy(self.scope.hierarchy.under(id.partition("/")[0]))
        before, after = by_names(brand), by_names(brand, with_aliases(brand, id, self.listing))
        affected = {each.id: each for c in self.touched for each in licences.covering(c.id)}
        return AliasPreview(
            id,
            self.text,
            self.in_context,
            self.risks,
            self.needs_consent,
            PromptMatches.of(
                recent, lambda p: (id,) if id in after(p) and id not in before(p) else ()
            ),
            matches_prompt=id in after(prompt),
            touched=self.touched,
            licences=tuple(affected.values()),
            digest=self.digest,
        )


def suggest_alias(prompt: str, drawn_by: str, concept: Concept, scope: Scope) -> str | None:
    """Suggest an alias from `drawn_by`, the words of a prompt that drew a listed concept.

    Returns None unless those words are a short new name that can be added without risks.
    """
    words = [word for word in _WORD.finditer(drawn_by) if word[0].lower() not in _STOP | _STYLE]
    if not words:
        return None
    text = drawn_by[words[0].start() : words[-1].end()]
    kept = _WORD.findall(text.lower())
    if len(kept) > MAX_SUGGESTED_WORDS or len(text) > MAX_LABEL_CHARS or "," in text:
        return None
    if kept == _WORD.findall(prompt.lower()) or _STYLE.intersection(kept):
        return None
    alias = ProposedAlias(text, concept, scope)
    return None if alias.refusal or alias.named or alias.needs_consent else text
