"""Sees one dataset's fit through: in this process, unless a worker has leased it first."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rankwise.cli.output import Report
from rankwise.cli.workspace import Workspace
from rankwise.errors import Conflict, RankwiseError
from rankwise.store import datasets, fits
from rankwise.store.database import Database
from rankwise.store.fits import Fit
from rankwise.transfer.importing import resume_abandoned
from rankwise.worker.fitting import run_fit

POLL_SECONDS = 0.1


def fit_now(workspace: Workspace, name: str, report: Report) -> Fit:
    """A published fit that holds every write so far."""
    database, lease_seconds = workspace.database, workspace.settings.lease_seconds
    policy = workspace.settings.cluster_policy()
    resume_abandoned(database, lease_seconds)  # there may be no worker to finish an interrupted import
    with database.write() as connection:
        fit = fits.request(connection, datasets.get(connection, name, lock=True))
    with _reporting_stages(database, fit, report):
        while not (fit := _reread(database, fit)).finished_at:
            with database.write() as connection:
                lease = fits.claim(connection, fit.dataset_id, lease_seconds)
            if lease:
                run_fit(database, lease, lease_seconds, policy)
            else:
                time.sleep(POLL_SECONDS)
    if fit.error:
        raise Conflict("fit_failed", f"The fit failed. {fit.error}")
    return fit


@contextmanager
def _reporting_stages(database: Database, fit: Fit, report: Report) -> Iterator[None]:
    """The stage comes from the database, so that it shows whichever process does the work."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            with suppress(RankwiseError):
                if stage := _reread(database, fit).stage:
                    report(f"Fitting: {stage.replace('_', ' ')}", 0, None)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _reread(database: Database, fit: Fit) -> Fit:
    with database.read() as connection:
        return fits.get(connection, datasets.get_by_id(connection, fit.dataset_id), fit.id)
