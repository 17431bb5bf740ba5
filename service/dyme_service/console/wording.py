"""The plain-language text that the console shows for the service's states, codes and errors."""

from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.holding import HeldBy
from dyme_service.jobs.problem import Problem
from dyme_service.policy.corrections import CorrectionKind
from dyme_service.policy.reviews.review import Review
from dyme_service.releases.status import ListSummary

STATES = {
    "erased": "Pictures are made without it.",
    "filtered": "Its names are taken out of prompts, and the guard looks for it in every picture.",
    "blocked": "Prompts that ask for it are refused until it can be erased.",
    "refused": "Prompts that ask for it are refused, and so are pictures in which it is seen.",
    "checked": "Every check looks for it.",
    "scheduled": "Its notice has not taken effect yet.",
    "lifted": "No notice covers it any more.",
}
STATUSES = {
    "in_force": "In force",
    "replaced": "Amended",
    "aliased": "Alias added",
    "checked": "Checked for",
}
RECIPES = {"instant": "quick", "composed": "trained", "paper": "trained"}
STAGES = {
    "starting": "getting ready",
    "solving": "making adapters",
    "training": "training adapters",
    "verifying": "checking test pictures",
    "publishing": "publishing adapters",
}
REASONS = {
    "name": "by its name",
    "alias": "by another of its names",
    "typo": "by a misspelling",
    "ancestor": "through its brand or series",
    "description": "by its description",
    "requested": "because the caller asked",
    "always": "because it is erased from every picture",
    "guard": "because the guard saw it in an earlier attempt",
    "picture": "in the picture that was sent",
}
MATCHES = {
    "named": "When a prompt names it, or matches a description on its list",
    "context": "Only beside its brand’s name, or another name from that brand",
    "always": "To every picture",
}
SUBSTITUTES = {"absence": "Nothing", "similar": "Its stand-in, which dyme chooses"}
GUARD = {
    "passed": "Saw nothing that was listed at the time.",
    "retried": "Had it drawn again, once or more, as a listed concept showed. Saw none in the end.",
    "observed": "Saw a listed concept in this picture, and was set only to report it.",
    "off": "Did not look at this picture.",
}
LICENSEES_GUARD = GUARD | {
    "passed": "Saw no listed concept outside the licences. It did not look for what they cover.",
    "retried": "Had it drawn again, once or more, as a listed concept showed. Saw none outside "
    "the licences in the end. It did not look for what they cover.",
}
_NAMED, _SHOWN = "A request that named one", "A request whose input or first drawing showed one"
OUTCOMES = {
    ("request", "named", "erased"): (_NAMED, "Drawn with it erased"),
    ("request", "named", "filtered"): (_NAMED, "Drawn with its words taken out"),
    ("request", "named", "blocked"): (_NAMED, "Refused, as an erasure was not ready"),
    ("request", "named", "refused"): (_NAMED, "Refused"),
    ("request", "named", "licensed"): (_NAMED, "Drawn under a licence"),
    ("request", "shown", "erased"): (_SHOWN, "Drawn again without it"),
    ("request", "shown", "filtered"): (_SHOWN, "Drawn again, until the guard no longer saw it"),
    ("request", "shown", "refused"): (_SHOWN, "Refused"),
    ("request", "shown", "delivered"): (_SHOWN, "Delivered, as the guard was set only to report"),
    ("check", "named", "listed"): ("A check of a prompt that named one", "Reported as listed"),
    ("check", "shown", "listed"): ("A check of a picture that showed one", "Reported as listed"),
    ("check", "named", "licensed"): ("A check of a prompt that named one", "Allowed by a licence"),
}
"""For each outcome, what came in and what became of it."""
ACTIONS = {
    "notice.received": "Notice received",
    "notice.effective": "Notice took effect",
    "notice.replaced": "Notice amended",
    "notice.withdrawn": "Notice withdrawn",
    "notice.recovered": "Notice put back, after a backup was restored",
    "notice.upgraded": "Notice taken over from an earlier version of dyme",
    "model.changed": "A worker started with a new model or new settings",
    "licence.recovered": "Licence put back, after a backup was restored",
    "release.published": "Adapters published",
    "release.adopted": "Ready-made adapters published",
    "release.reused": "Adapters kept for names that were listed again",
    "release.imported": "Adapters imported",
    "release.rolled_back": "Adapters rolled back",
    "release.retried": "Erasure tried again",
    "release.lost": "Adapters lost, to be made again",
    "training.failed": "Erasure failed",
    "review.aliased": "Alias added",
    "review.not_this": "Picture marked as a false alarm",
    "review.confirmed": "Picture confirmed as a reference",
    "review.undone": "Correction undone",
    "review.recovered": "Correction put back, after a backup was restored",
}
DONE = {
    "uploaded": "The notice is recorded. You can leave this page: the rest happens by itself.",
    "repeated": "This list was uploaded before, as the notice below. Nothing has changed.",
    "withdrawn": "The notice is withdrawn.",
    "retried": "What had failed will be tried again.",
    "aliased": "The alias is in force. Prompts that use it are now treated like the listed name.",
    "aliased_in_context": "The alias is in force. It counts only beside another name of its brand.",
    "dismissed": "The review is dismissed.",
    "not_this": "Pictures like that one no longer count as the concept. Undo it under “Not this”.",
    "confirmed": "The picture is now a reference of the concept. Undo it under “Confirmed”.",
    "undone": "The correction is undone, and its review is open again.",
    "granted": "The licence is granted.",
    "revoked": "The licence is revoked.",
}
"""The message shown after a form succeeds, by the `done` parameter of its redirect."""
DONE_WITH_WARNING = {
    "granted_idle": "The licence is granted, but will not do all that it says. Its row says why.",
    "not_downloaded": "Nothing was downloaded, as your session had ended. Download it again.",
    "revoked_covered": "The licence is revoked, but another still lets that customer draw it.",
}
ERROR_TITLES = {
    403: "That is not allowed",
    404: "There is nothing here",
    413: "That is too large",
    429: "Too many requests",
    503: "The service cannot answer just now",
}
FIELD_LABELS = {
    "effective_at": "the effective date",
    "ends_at": "the end date",
    "replaces must be the id of": "what you amend must be",
}


def settled(summary: ListSummary, handled: str) -> str:
    """Name the final state of a list's concepts: `handled`, "refused", or both with an "or"."""
    if not (refused := summary.concepts["refused"]):
        return handled
    return "refused" if refused == summary.concepts.total() else f"{handled} or refused"


HOLDING: dict[HeldBy, str] = {
    "untested": "Every picture is searched for it, by its name and by any reference pictures. "
    "Nothing has shown that the judge knows the name, and it knows few minor characters.",
    "name": "Every picture is searched for it, by its name and by any reference pictures.",
    "references": "The judge does not know its name, so reference pictures alone hold it.",
    "words": "No judge can recognise it in a picture, so it is held by its words alone.",
}
CORRECTED: dict[CorrectionKind, str] = {
    "confirmed": "confirmed as showing it, and used for reference.",
    "not_this": "marked as not showing it. Close likenesses are no longer flagged.",
}


def action(name: str) -> str:
    return ACTIONS.get(name) or name.replace(".", " ").capitalize()


def group_kind(listed: Hierarchy, id: str) -> str:
    """Label a node as a brand or a series by its depth, or return "" if it has no children."""
    if listed.is_leaf(id):
        return ""
    if listed[id].parent:
        return "Series"
    deep = any(not listed.is_leaf(child.id) for child in listed.children(id))
    return "Brand" if deep else "Brand or series"


def outcome(review: Review) -> str:
    """Explain what the customer got, the last time that the picture or prompt was flagged."""
    if review.outcome == "checked":
        return "The check answered “listed”."
    if review.outcome == "refused":
        return "That picture was held back, and the request was refused."
    if not review.delivered:
        return "No picture has been delivered for that request."
    if review.outcome == "retried":
        return "That picture was held back, and one that was drawn again took its place."
    if not review.tenant:
        return "The guard was set only to report, so a customer would have received it."
    return "That picture was delivered, as the guard was set only to report."


def form_message(problem: Problem) -> str:
    """Reword an API error for a form, with the fields' labels in place of their API names."""
    message = problem.message
    if problem.param in (None, "file", "pictures"):
        return message
    for name, words in FIELD_LABELS.items():
        message = message.replace(name, words, 1)
    return message[:1].upper() + message[1:]


def shown_state(state: str, checks_only: bool) -> str:
    """Give the state to show. A server that only checks neither erases nor refuses anything."""
    return "checked" if checks_only and state not in ("scheduled", "lifted") else state
