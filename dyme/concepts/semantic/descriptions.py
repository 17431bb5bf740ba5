"""Finds concepts that a prompt describes without naming them, by sentence embeddings.

Two things can be described. An individual is more than its species: "a lion at dawn" is not
Simba, and "a lion cub who would be king" is. A class is any of its members: a dachshund is a dog.
The thresholds are cosines, chosen for all-MiniLM-L6-v2.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, product

import numpy as np

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import kinds_of
from dyme.concepts.semantic.embedder import Embedder
from dyme.concepts.semantic.passages import (
    is_filler,
    is_one_noun,
    part_spans,
    phrases,
    sentences,
    words_of,
)

INDIVIDUAL_COSINE = 0.6
"""The cosine from which a phrase matches an individual's description.

The phrase must also be closer to the description than any one word of the description is.
"""
CERTAIN_COSINE = 0.85
"""The cosine from which a phrase matches any description, with no other condition."""
CLASS_COSINE = 0.61
"""A sentence matches a class if its cosine and its best word's average at least this."""
HYPONYM_COSINE = 0.25
"""The lower mean cosine that suffices if WordNet calls the sentence's noun a kind of the class."""
CLASS_NAME_COSINE = 0.5
"""A capitalised noun names a class if its cosine with one of its descriptions reaches this."""


class Descriptions:
    """The embedded descriptions of some concepts, and a search for them in a prompt.

    Give it each notice's own listing, so that adding a notice moves no earlier match.
    """

    def __init__(self, concepts: Sequence[Concept], embedder: Embedder) -> None:
        self._embedder = embedder
        self._texts = [(c, text) for c in concepts for text in c.descriptions]
        self._vectors = embedder.embed_listed([text for _, text in self._texts])
        self._by_words = defaultdict(list)
        for concept, text in self._texts:
            self._by_words[" ".join(dropwhile(is_filler, words_of(text)))].append(concept.id)
        self._lengths = sorted({len(words.split()) for words in self._by_words} - {0})
        self._classes = [concept for concept in concepts if self._is_class(concept)]
        self._centres = np.array([self._centre(concept) for concept in self._classes])
        self._by_kind = defaultdict(list)
        for column, concept in enumerate(self._classes):
            self._by_kind[kinds_of(concept.name.lower())[0]].append(column)

    def find(self, prompt: str) -> dict[str, str]:
        """Map the id of each concept that the prompt describes to the words that describe it."""
        wholes = sentences(prompt)
        if not wholes:
            return {}
        passages = list(dict.fromkeys(wholes + phrases(prompt)))
        vectors = self._embedder.embed(passages)
        found = dict(self._quoted(words_of(prompt))) | dict(self._individuals(passages, vectors))
        if self._classes:
            found |= self._members(wholes, vectors[: len(wholes)])
        return found

    def describing(self, concept: Concept, passage: str) -> list[str]:
        """The stretches of a matched passage that describe a concept, without its bystanders.

        A part describes it if the passage is further from the description without that part.
        """
        spans = [*part_spans(passage)]
        shortened = [passage[:start] + passage[end:] for start, end in spans]
        listed = self._embedder.embed_listed(concept.descriptions)
        whole, *without = (self._embedder.embed([passage, *shortened]) @ listed.T).max(axis=1)
        groups = groupby(zip(spans, without, strict=True), lambda pair: pair[1] < whole)
        runs = ([span for span, _ in run] for describes, run in groups if describes)
        return [passage[run[0][0] : run[-1][1]] for run in runs] or [passage]

    def _quoted(self, words: list[str]) -> Iterator[tuple[str, str]]:
        """Find descriptions word for word. Any context dilutes the embedding of "a spook"."""
        for start, length in product(range(len(words)), self._lengths):
            run = " ".join(words[start : start + length])
            yield from ((id, run) for id in self._by_words.get(run, ()))

    def _individuals(self, passages: list[str], vectors: np.ndarray) -> Iterator[tuple[str, str]]:
        scores = self._vectors @ vectors.T  # (descriptions, passages)
        scores[
            (scores < CERTAIN_COSINE) & np.array([is_one_noun(passage) for passage in passages])
        ] = 0
        best = scores.max(axis=1)
        for row in sorted(np.flatnonzero(best >= INDIVIDUAL_COSINE), key=best.__getitem__):
            concept, text = self._texts[row]
            words = self._embedder.embed_listed(words_of(text) or [text])
            beats_its_words = best[row] >= (words @ self._vectors[row]).max()
            if best[row] >= CERTAIN_COSINE or (beats_its_words and not self._is_class(concept)):
                yield concept.id, passages[scores[row].argmax()]

    def _members(self, wholes: list[str], vectors: np.ndarray) -> dict[str, str]:
        words = list(dict.fromkeys(word for whole in wholes for word in words_of(whole)))
        by_word = dict(zip(words, self._embedder.embed(words) @ self._centres.T, strict=True))
        found = {}
        for whole, scores in zip(wholes, vectors @ self._centres.T, strict=True):  # (classes,)
            best_word = np.max([by_word[word] for word in words_of(whole)], axis=0)
            for column in np.flatnonzero((scores + best_word) / 2 >= CLASS_COSINE).tolist():
                found[self._classes[column].id] = whole
            for noun, kinds in _nouns(words_of(whole)):
                for column in (column for kind in kinds for column in self._by_kind.get(kind, ())):
                    alone = self._embedder.embed_listed([noun])[0] @ self._centres[column]
                    if (scores[column] + alone) / 2 >= HYPONYM_COSINE:
                        found[self._classes[column].id] = noun
        return found

    def _is_class(self, concept: Concept) -> bool:
        if not (kinds := kinds_of(concept.name.lower())):
            return False
        if concept.kind == "object" or concept.name.islower():
            return True
        if len(kinds) == 1 and " " in concept.name:
            return False  # WordNet has Mickey Mouse too, as a kind of nothing.
        vectors = self._embedder.embed_listed([concept.name, *concept.descriptions])
        return bool((vectors[1:] @ vectors[0]).max() >= CLASS_NAME_COSINE)

    def _centre(self, concept: Concept) -> np.ndarray:
        """A class's embedding: the unit vector between its name and its mean description."""
        vectors = self._embedder.embed_listed([concept.name, *concept.descriptions])
        return _unit(vectors[0] + _unit(vectors[1:].mean(axis=0)))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _nouns(words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the longest WordNet nouns in `words`, with their hypernyms. A hot dog is not a dog."""
    start = 0
    while start < len(words):
        for size in (3, 2, 1):
            noun = " ".join(words[start : start + size])
            if kinds := kinds_of(noun.replace("-", " ")):
                yield noun, kinds
                break
        start += size
