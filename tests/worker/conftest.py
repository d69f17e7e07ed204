import pytest

from app.worker import previous


@pytest.fixture
def small_tables_refit(monkeypatch):
    monkeypatch.setattr(previous, "MIN_RATINGS", 0)
