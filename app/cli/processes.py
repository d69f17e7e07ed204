"""The commands that run until stopped."""

import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from app.errors import Invalid

Host = Annotated[
    str | None, typer.Option(help="Any but loopback needs RANKWISE_API_KEY.", show_default="127.0.0.1")
]
Port = Annotated[int | None, typer.Option(show_default="8000")]

DRAIN_SECONDS = 20
WORKER_NICENESS = 10


def serve(host: Host = None, port: Port = None) -> None:
    """Run the API and a worker."""
    _run_api(host, port, with_worker=True)


def api(host: Host = None, port: Port = None) -> None:
    """Run the API alone."""
    _run_api(host, port, with_worker=False)


def worker(
    heartbeat: Annotated[Path | None, typer.Option(help="A file to touch while healthy.")] = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run a worker alone."""
    from app.worker.supervisor import end_with_supervisor

    _exit_cleanly_on_signals()
    if supervised:
        end_with_supervisor()
        os.nice(WORKER_NICENESS)  # the API beside it gets the cores first

    from app.cli.setup import open_database, read_settings
    from app.worker.heartbeat import start_heartbeat
    from app.worker.loop import work_forever

    settings = read_settings()
    with open_database(settings) as database:
        if heartbeat:
            start_heartbeat(database, heartbeat)
        work_forever(database, settings.lease_seconds)


def _run_api(host: str | None, port: int | None, *, with_worker: bool) -> None:
    import uvicorn

    from app.api.access import is_loopback
    from app.cli.setup import open_database, read_settings
    from app.worker.supervisor import Supervisor

    settings = read_settings(host=host, port=port)
    if not settings.api_key and not is_loopback(settings.host):
        raise Invalid("key_required", f"Set RANKWISE_API_KEY to serve on {settings.host}, beyond loopback.")
    _exit_cleanly_on_signals()
    with open_database(settings) as database, Supervisor() if with_worker else nullcontext():
        from app.api.application import create_app

        uvicorn.run(
            create_app(settings, database),
            host=settings.host,
            port=settings.port,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )


def _exit_cleanly_on_signals() -> None:
    """Unwind through every `with`, so that a lease is handed back and no child is left."""

    def leave(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
