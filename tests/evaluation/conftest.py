import pytest

from dyme.concepts.hierarchy import Hierarchy
from dyme_training.evaluation.suites import Suite, open_suite


@pytest.fixture(scope="session")
def demo_suite():
    return open_suite("demo")


@pytest.fixture(scope="session")
def ten(demo_suite):
    """The demo's first ten characters: one scope of five, and five to spare."""
    return Suite("ten", Hierarchy(demo_suite.hierarchy.leaves[:10]))
