import pytest


@pytest.fixture
def migrated_url():
    """An earlier release's dump goes into a database with no tables, so there is none to copy."""
    return lambda kind: None
