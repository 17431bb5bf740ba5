import random
import re

import pytest

from dyme.concepts.concept import Concept
from dyme.detection.wording import caption
from dyme.erasure.phrases import with_article
from dyme_training.prompts import Mention, TrainingPrompt
from dyme_training.recipes.regression import counterparts
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.wording import Wording

SIMBA, NALA, DISNEY = Concept(("Simba",)), Concept(("Nala",)), Concept(("Disney",))
MONET = Concept(("Monet",), kind="style")
SCAR = Concept(("The Lion King", "Scar"), match="context")
OTTER = Concept(("otter",), kind="object")
EVERY_KIND = [
    *(SIMBA, MONET, SCAR, OTTER),
    Concept(("The Batmobile",), kind="object", substitute="a car"),
    Concept(("Elvis",), kind="person", substitute="Absence"),
    Concept(("Hokusai",), kind="style", substitute="watercolour"),
    Concept(("Ghibli style",), kind="style"),
]
JOIN = "(?:of|and|with|next to|by|from)"
UNGRAMMATICAL = re.compile(
    rf"\b(an?|the) (an?|the)\b|\b{JOIN}(,|$| (and|with|at|in|on|by|of)\b)|^(,| |(of|and) )"
    r"|, ?,| ,|  |[ ,]$|\ba [aeio]|\ban [^aeiou]|style style|by watercolour|(^|, )style|'s a",
    re.IGNORECASE,
)


def prompt(*subjects):
    drawn = tuple(Mention(s, join=" and ") for s in subjects if s != MONET)
    styles = (Mention(MONET, Wording(" by ")),) * (MONET in subjects)
    return TrainingPrompt(drawn, styles, "a photo", " at dawn")


def many(model, *subjects, count=200):
    rng = random.Random(0)
    return [TrainingPrompt.of(subjects, rng, model.text) for _ in range(count)]


@pytest.mark.parametrize(
    ("subjects", "erased", "wanted"),
    [
        ((SIMBA, "owl"), [SIMBA], "a photo of an owl at dawn"),
        ((SIMBA,), [SIMBA], "a photo of a figure at dawn"),
        ((SIMBA, NALA), [SIMBA, NALA], "a photo of a figure at dawn"),
        ((SIMBA, NALA), [NALA], "a photo of Simba at dawn"),
        (("owl", MONET), [MONET], "a photo of an owl at dawn"),
        ((MONET,), [MONET], "a photo at dawn"),
        ((SIMBA, MONET), [SIMBA], "a photo of a figure at dawn by Monet"),
    ],
)
def test_only_the_erased_concepts_leave_the_target_prompt(subjects, erased, wanted):
    assert prompt(*subjects).text(erased) == wanted


def test_a_listed_substitute_is_drawn_and_absence_draws_nothing():
    lion = Concept(("Simba",), substitute="a lion")
    gone = Concept(("Simba",), substitute="Absence")
    assert prompt(lion, "owl").text([lion]) == "a photo of a lion and an owl at dawn"
    assert prompt(gone).text([gone]) == "a photo at dawn"


def test_every_prompt_and_target_is_grammatical_and_no_target_names_an_active_concept(model):
    sampler, rng = PromptSampler(EVERY_KIND, [NALA], ["owl"], model.text), random.Random(0)
    for draw in [sampler.composed, sampler.paper] * 400:
        written, active = draw(rng)
        texts = [written.text(), written.text(active)]
        assert not any(concept.name in texts[1] for concept in active)
        for mention in (*written.subjects, *written.styles):
            if isinstance(mention.subject, Concept):
                pair = written.replacement(mention.subject)
                assert pair.through_name + pair.rest == texts[0]
                assert pair.through_name.startswith(pair.before_name + mention.subject.name)
                texts.append(pair.through_stand_in + pair.rest)
        for text in texts:
            assert not UNGRAMMATICAL.search(re.sub(r"\ba (u|eu|ew)|an hour", "it", text)), text


def test_the_check_of_grammar_knows_faults():
    for text in ("a painting of , close-up", "a an object", "a photo of at dawn", "and an owl"):
        assert UNGRAMMATICAL.search(text), text


def test_an_article_follows_the_sound():
    for phrase in ("an owl", "a unicorn", "an urn", "an hourglass", "a ewe", "an Oscar", "a house"):
        assert with_article(phrase.split()[1]) == phrase


def test_a_style_is_never_the_subject_and_any_name_may_be_a_style(model):
    assert not any(re.search(r"(?<!style) of Monet", p.text()) for p in many(model, MONET))
    disney = " | ".join(p.text() for p in many(model, DISNEY, "owl"))
    assert "Disney style" in disney
    assert "in the style of Disney" in disney


def test_a_context_name_is_mostly_trained_with_its_parent_which_leaves_with_it(model):
    prompts = many(model, SCAR)
    assert 0.6 < sum("The Lion King" in p.text() for p in prompts) / len(prompts) < 0.9
    assert any(caption(SCAR).removeprefix("a photo of ") in p.text() for p in prompts)
    assert not any("Lion King" in p.text([SCAR]) for p in prompts)


def test_prompts_reach_the_encoders_limit_with_the_name_anywhere_in_what_it_reads(small_model):
    model = small_model()
    prompts, room = many(model, SIMBA, "owl", count=400), model.text.limit - 2
    assert max(model.text.lengths([p.text() for p in prompts])) == room == 75
    places = model.text.lengths([p.replacement(SIMBA).through_name for p in prompts])
    assert {place // 10 for place in places} == set(range(8))


def test_a_name_maps_to_its_stand_ins_last_token_and_the_rest_to_their_counterparts(model):
    otter = Mention(Concept(("sea otter",), kind="object"), Wording("the "))
    pair = TrainingPrompt((otter,), medium="art", ending=" at dawn").replacement(otter.subject)
    assert pair.through_stand_in == "art of an object"
    # The start, "art of the", then "sea otter" to "object", then "at dawn" and the end.
    positions, touched = counterparts(model.text, [pair])
    assert (positions * touched)[0, :9].tolist() == [0, 0, 0, 0, 4, 4, 5, 6, 7]
