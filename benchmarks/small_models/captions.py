"""The phrases that training captions are made of. A phrase is repeated to make it likelier."""

LARGEST_CAST = 5
"""The most subjects in one picture."""
OPENINGS = (
    *("", "", "", "", "a photo of", "a photo of the", "a picture of", "an image of"),
    *("a drawing of", "a poster with", "a scene from", "artwork showing", "a cute", "two"),
)
JOINS = ("and", "and", "and", ",", ",", ", and", "with", "next to", "beside", "meets", "near")
ENDINGS = (
    *("at dawn", "in the park", ", highly detailed", ", 4k", "on a sunny day", "waving", "."),
    *("in the city", "at the beach", ", digital art", "at night", "is running", "'s day out"),
)
