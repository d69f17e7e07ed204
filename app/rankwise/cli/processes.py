"""The commands that run until stopped."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from rankwise.errors import Invalid

Host = Annotated[
    str | None, typer.Option(help="Any but loopback needs RANKWISE_API_KEY.", show_default="127.0.0.1")
]
Port = Annotated[int | None, typer.Option(show_default="8000")]
Processes = Annotated[int, typer.Option(min=1, help="API processes that share the port.")]

DRAIN_SECONDS = 20
# A load balancer must be the one to close an idle connection, or it may send a request into one that is
# closing, and answer 502. Most keep theirs for 60 s, and Google Cloud's for 600.
KEEP_ALIVE_SECONDS = 620
STARTUP_SECONDS = 120  # a first start compiles the kernels
WORKER_NICENESS = 10
# At Python's default of 700 allocations, collecting slows both the start and large requests.
GC_THRESHOLD = 50_000
# A commit waits for the GIL after each of its statements, by default for up to 5 ms.
SWITCH_SECONDS = 0.0001


def serve(host: Host = None, port: Port = None, processes: Processes = 1) -> None:
    """Run the API and a worker."""
    _run_api(host, port, processes, with_worker=True)


def api(host: Host = None, port: Port = None, processes: Processes = 1) -> None:
    """Run the API alone."""
    _run_api(host, port, processes, with_worker=False)


def worker(
    heartbeat: Annotated[Path | None, typer.Option(help="A file to touch while healthy.")] = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run a worker alone."""
    from rankwise.worker.supervisor import end_after

    _exit_cleanly_on_signals()
    if supervised:
        end_after(lambda: os.read(sys.stdin.fileno(), 1))  # the pipe closes when the supervisor dies
        os.nice(WORKER_NICENESS)  # the API beside it gets the cores first

    from rankwise.cli.workspace import open_database, read_settings
    from rankwise.worker.loop import start_heartbeat, work_forever

    settings = read_settings()
    gc.freeze()  # A fit on a cluster collects often, and need not walk the modules each time.
    with open_database(settings) as database:
        start_heartbeat(database, heartbeat)
        work_forever(database, settings.lease_seconds, settings.cluster_policy())


def _run_api(host: str | None, port: int | None, processes: int, *, with_worker: bool) -> None:
    import uvicorn

    from rankwise.api.access import is_loopback
    from rankwise.cli.workspace import open_database, read_settings
    from rankwise.worker.supervisor import Supervisor

    settings = read_settings(host=host, port=port)
    if not settings.api_key and not is_loopback(settings.host):
        raise Invalid("key_required", f"Set RANKWISE_API_KEY to serve on {settings.host}, beyond loopback.")
    _exit_cleanly_on_signals()
    with ExitStack() as stack:
        stack.enter_context(open_database(settings))
        if with_worker:
            stack.enter_context(Supervisor())
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                TemporaryDirectory(prefix="rankwise-")
            )
        uvicorn.run(
            f"{__name__}:build_api",
            factory=True,
            http="rankwise.api.protocol:Protocol",
            ws="none",
            host=settings.host,
            port=settings.port,
            workers=processes,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_worker_healthcheck=STARTUP_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )


def build_api() -> object:
    """The ASGI application, built in each API process."""
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_SECONDS)
    from rankwise.api.application import create_app
    from rankwise.cli.workspace import read_settings
    from rankwise.services.runtime import Runtime
    from rankwise.store.database import Database
    from rankwise.worker.supervisor import end_after

    if parent := multiprocessing.parent_process():
        end_after(parent.join)
    settings = read_settings()
    database = Database.of(settings)
    atexit.register(database.close)
    app = create_app(settings, Runtime(settings, database))
    gc.freeze()  # or each full collection would walk all of numba's and FastAPI's objects
    return app


def _exit_cleanly_on_signals() -> None:
    """Unwind through every `with`, so that a lease is handed back and no child is left."""

    def leave(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
