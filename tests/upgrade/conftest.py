import pytest


@pytest.fixture
def database_url(unmigrated_url, released):
    """The database that an earlier release left. `database` upgrades it."""
    return unmigrated_url
