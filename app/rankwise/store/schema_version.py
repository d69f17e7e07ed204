"""Which version of the schema this release works on, and what to say of a database that has another."""

from functools import cache
from pathlib import Path

SQL = "SELECT version_num FROM alembic_version"


def scripts() -> Path:
    """The folder of migrations. A wheel carries it beside this file; a checkout has it at its top."""
    packaged = Path(__file__).with_name("migrations")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "migrations"


@cache
def known() -> list[str]:
    """The versions that this release can open, oldest first. Each script's name starts with its own."""
    return sorted(script.name.partition("_")[0] for script in scripts().glob("versions/[0-9]*.py"))


def current() -> str:
    """The version that this release reads and writes."""
    return known()[-1]


def mismatch(found: str | None) -> str:
    """Why this release does not work on a database of the version `found`, and what to do about it."""
    if found in known():
        return (
            f"The database has the schema of an older Rankwise ({found}, and this one needs {current()}). "
            "To upgrade it, stop the older processes, and start `rankwise serve`, `api` or `worker`."
        )
    return (
        f"The database has the schema of a newer Rankwise or of another program ({found}, and this one "
        f"needs {current()}). Upgrade Rankwise here."
    )
