"""A logistic regression that makes a homonym a candidate where the prompt means something else."""

from collections.abc import Sequence

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.homonyms import has_another_sense, is_judged
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.semantic.sense_encoder import SenseEncoder
from dyme.concepts.senses.evidence import Texts, evidence, is_written_as_a_name, texts_of

WEIGHTS = {
    "word: bias": 4.58,
    "word: name, concept": -19.43,
    "word: concept, everyday": -8.62,
    "word: clause, concept": 18.39,
    "word: clause, everyday": -11.25,
    "word: clause, clarified": 25.14,
    "word: context, clarified": -10.71,
    "word: passage, concept": 27.24,
    "word: passage, everyday": -24.39,
    "name: bias": 0.64,
    "name: name, concept": -25.03,
    "name: concept, everyday": 1.36,
    "name: clause, concept": 12.57,
    "name: clause, everyday": -5.6,
    "name: clause, clarified": 21.51,
    "name: context, clarified": -11.72,
    "name: passage, concept": 14.64,
    "name: passage, everyday": -5.98,
    "starts a clause": 2.07,
    "a clause of its own": 2.32,
    "word with a capital": 0.99,
    "word in lower case": -2.32,
    "word after a or an": -2.41,
    "word before a noun": -1.39,
    "before a participle": 1.02,
    "before an epithet": 0.93,
    "before a likeness": 2.89,
    "after a likeness": 2.7,
    "before a surname": -3.39,
    "an acquaintance": -4.13,
    "after a title": -1.9,
    "a place": -1.62,
    "name after a noun": -1.56,
    "name before a noun": -2.0,
    "name in lower case": 1.4,
    "name beside a capital": -0.55,
    "a person": 0.56,
    "word with no series": 0.66,
}
"""Log-odds that the concept is meant, from `python benchmarks/resolver_senses.py DATA --fit`."""
THRESHOLD = 0.45
"""The log-odds from which a match stays sure, chosen by cross-validation on the design set."""
MAX_JUDGED = 8
"""The most uses of homonyms that one prompt has encoded. Any further ones stay sure."""


def judged(
    encoder: SenseEncoder, hierarchy: Hierarchy, prompt: TokenizedPrompt, hits: Sequence[TermHit]
) -> list[TermHit]:
    """Turn the hits that have another sense here into candidates. With no encoder, none does."""
    encoded, found = set[Texts](), []
    for hit in hits:
        is_open = needs_judging(hierarchy, prompt, hit) and not is_written_as_a_name(prompt, hit)
        if is_open and (tower := encoder.tower()):
            texts = texts_of(prompt, hit)
            if texts in encoded or len(encoded) < MAX_JUDGED:
                encoded.add(texts)
                inputs = evidence(prompt, hit, tower.embed)
                if sum(WEIGHTS[name] * value for name, value in inputs.items()) < THRESHOLD:
                    hit = hit._replace(confidence=Confidence.CANDIDATE, other_sense=True)
        found.append(hit)
    return found


def needs_judging(hierarchy: Hierarchy, prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether a hit is a sure match of a homonym, typed as the everyday word would be."""
    term = hit.term
    if (hit.confidence, term.form) != (Confidence.SURE, Form.WHOLE) or hit.fit > Fit.INFLECTED:
        return False
    typed = " ".join(prompt.text[hit.start : hit.end].lower().split())  # not "L1nk" or "l.i.n.k"
    listers = (notice for notice in hierarchy.notices if id(notice) == term.notice)
    return (
        typed in (term.words, f"{term.words}s", f"{term.words}es")
        and not term.needs_context  # The list has its own rule for this name.
        and set(prompt.texts) != set(typed.split())  # A name alone is the name.
        and has_another_sense(term.source)
        and is_judged(term.source, term.concept, next(listers))
        and not prompt.language.is_foreign_around(typed)  # The evidence is English.
    )
