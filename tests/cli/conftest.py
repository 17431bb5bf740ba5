import pytest


@pytest.fixture
def loaded_demo(model, monkeypatch):
    """`dyme train` takes the session's demo model, and so encodes the common nouns only once."""
    monkeypatch.setattr("dyme_training.offline.load_model", lambda *_: model)
