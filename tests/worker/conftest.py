import pytest

from rankwise.training import refit


@pytest.fixture
def small_tables_refit(monkeypatch):
    monkeypatch.setattr(refit, "MIN_RATINGS", 0)
