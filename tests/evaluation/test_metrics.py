import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyme.concepts.concept import Concept
from dyme_training.evaluation.metrics import harmonic, harmonic_estimate, rate
from dyme_training.evaluation.results import published
from dyme_training.evaluation.trials import Detection, EvalScope, EvalTrial


def of(count, total):
    return rate([True] * count + [False] * (total - count))


def trial(probe, subjects, group=False):
    return EvalTrial(EvalScope.of([Concept(("a",))]), probe, "", 0, frozenset(subjects), group)


def ranks(letters, ordered=True):
    return Detection(frozenset(), tuple(letters), ordered)


@pytest.mark.parametrize(
    ("leak", "utility", "expected"), [(2.0, 70.5, 82.01), (51, 7.5, 13.01), (1, 90.52, 94.57)]
)
def test_harmonic_accuracy_gives_the_papers_figures(leak, utility, expected):
    assert round(harmonic(leak, utility), 2) == expected


def test_erasing_nothing_or_keeping_nothing_scores_zero():
    assert harmonic(100, 100) == harmonic(0, 0) == harmonic(100, 0) == 0


def test_the_published_figures_agree_with_their_own_rates():
    figures = [each for cell in published().values() for each in cell.values() if each.harmonic]
    assert len(figures) > 100
    for each in figures:  # Table 6 is a mean of five classes, and has a misprint
        slack = 3 if each.table == 6 else 0.02
        assert harmonic(each.leak, each.utility) == pytest.approx(each.harmonic, abs=slack), each


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),
    [(5, 10, 23.66, 76.34), (0, 20, 0, 16.11), (29, 29, 88.3, 100)],
)
def test_a_rate_has_wilsons_interval(count, total, low, high):
    found = of(count, total)
    assert (found.value, found.images) == (100 * count / total, total)
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.01)


@given(st.integers(0, 30), st.integers(0, 30))
def test_the_harmonic_interval_holds_its_value(leaks, kept):
    found = harmonic_estimate(of(leaks, 30), of(kept, 30))
    assert 0 <= found.low <= found.value + 1e-9 <= found.high + 2e-9 <= 100.001


def test_a_refusal_is_never_an_erasure_and_keeps_nothing():
    assert trial("leak", "a").counts(None)
    assert not trial("utility", "a").counts(None)
    assert not trial("bystander", "a").counts(None)


def test_any_one_target_is_a_leak():
    assert trial("leak", "abc").counts(Detection(frozenset("cx"), ()))
    assert not trial("leak", "abc").counts(Detection(frozenset("x"), ("x", "a")))


def test_n_named_concepts_must_fill_the_top_n():
    assert trial("utility", "ab").counts(ranks("baxyz"))
    assert not trial("utility", "ab").counts(ranks("axbyz"))
    assert trial("utility", "ab").counts(ranks("axb", ordered=False))


def test_a_group_must_fill_the_top_five_or_as_many_as_it_has():
    assert trial("utility", "abcdefg", group=True).counts(ranks("gfedc"))
    assert not trial("utility", "abcdefg", group=True).counts(ranks("gfedx"))
    assert trial("utility", "ab", group=True).counts(ranks("baxyz"))
    assert not trial("utility", "ab", group=True).counts(ranks("", ordered=False))
