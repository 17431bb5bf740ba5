"""Random captions, short and in the manner of real users', with what each asks for."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from wordfreq import top_n_list

from benchmarks.real_clip.catalogue import characters, ordinary_things, subjects
from benchmarks.small_models.captions import ENDINGS, JOINS
from dyme.demo.catalogue import CatalogueEntry
from dyme.erasure.phrases import with_article

LARGEST_CAST = 3
CAST_SIZES = (4, 28, 42, 26)
"""The weights of casts of no, one, two and three subjects."""
OPENINGS = (
    *("", "", "", "", "", "a photo of", "a photo of", "a picture of", "an image of", "portrait of"),
    *("a drawing of", "a poster with", "a painting of", "concept art of", "a 3d render of"),
    *("a highly detailed digital painting of", "cinematic film still of", "fan art of"),
    *("a beautiful illustration of", "close-up photograph of", "masterpiece, best quality,"),
)
ADJECTIVES = ("cute", "giant", "happy", "beautiful", "tiny", "old", "realistic", "evil", "epic")
MODIFIERS = (
    *("highly detailed", "trending on artstation", "8k", "4k", "hd", "octane render", "fantasy"),
    *("unreal engine", "digital painting", "concept art", "sharp focus", "illustration", "smooth"),
    *("intricate", "elegant", "cinematic lighting", "volumetric light", "photorealistic", "bokeh"),
    *("award winning", "oil on canvas", "watercolor", "matte painting", "dramatic", "soft light"),
    *("high quality", "studio lighting", "35mm", "wide angle", "vibrant colors", "anime style"),
    *("hyperrealistic", "golden hour", "depth of field", "cyberpunk", "art nouveau", "full body"),
    *("in a forest", "on a street", "at sunset", "in the snow", "in the rain", "on a hill"),
)

Mention = tuple[int, ...]
"""What one phrase asks for: any one of these subjects, by their places in the catalogue."""


@dataclass(frozen=True)
class Caption:
    text: str
    cast: tuple[Mention, ...]


class Captions:
    """A seeded stream of captions.

    As Stable Diffusion does, the model draws something for any noun: `nearest` gives the ordinary
    thing for each noun that has no drawing of its own.
    """

    def __init__(self, seed: int, nearest: Mapping[str, CatalogueEntry]) -> None:
        self.random, self.nearest, self.nouns = random.Random(seed), nearest, list(nearest)
        taken = {
            *nearest,
            *" ".join(" ".join(vars(s).values()) for s in subjects()).lower().split(),
        }
        self.idle_words = [w for w in top_n_list("en", 20_000) if w.removesuffix("s") not in taken]

    def caption(self) -> Caption:
        rng = self.random
        (count,) = rng.choices(range(LARGEST_CAST + 1), CAST_SIZES)
        phrases, cast = [rng.choice(OPENINGS)], []
        while len(cast) < count:
            words, mention = self._mention()
            if not any(set(mention) & set(other) for other in cast):
                phrases += [rng.choice(JOINS) if cast else "", words]
                cast.append(mention)
        if rng.random() < 0.25:
            phrases.append(rng.choice(ENDINGS))
        lead, trail = (
            [self._modifier() for _ in range(rng.randint(1, most) * (rng.random() < chance))]
            for most, chance in ((3, 0.12), (10, 0.4))
        )
        text = ", ".join([*lead, " ".join(filter(None, phrases)), *trail])
        return Caption(text.replace(" ,", ",").strip(", "), tuple(cast))

    def _mention(self) -> tuple[str, Mention]:
        rng, place = self.random, subjects().index
        (way,) = rng.choices(("ordinary", "noun", "name", "reworded", "group"), (50, 12, 24, 11, 3))
        character = rng.choice(characters())
        if way == "group":
            group = rng.choice((character.series, character.series, character.brand))
            members = (c for c in characters() if group in (c.series, c.brand))
            return group + rng.choice(("", "", " character")), tuple(map(place, members))
        if way == "reworded":
            return rng.choice((character.second_name, character.description)), (place(character),)
        if way == "noun":
            subject = self.nearest[word := rng.choice(self.nouns)]
        else:
            subject = character if way == "name" else rng.choice(ordinary_things())
            word = subject.name
        if rng.random() < 0.12:
            word = f"{rng.choice(ADJECTIVES)} {word}"
        forms = (with_article(word), f"the {word}", word)
        return rng.choices(forms, (2, 1, 5) if way == "name" else (5, 2, 1))[0], (place(subject),)

    def _modifier(self) -> str:
        """A stock phrase, an invented artist, or a few words that ask for nothing."""
        rng = self.random
        idle = " ".join(rng.choices(self.idle_words, k=rng.randint(1, 3)))
        return rng.choices((rng.choice(MODIFIERS), f"art by {idle}", idle), (7, 1, 2))[0]
