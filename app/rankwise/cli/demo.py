"""`rankwise demo`: serves sample datasets from a throwaway database."""

import os
import shlex
import socket
from typing import TYPE_CHECKING

import typer

from rankwise.cli import processes
from rankwise.cli.output import print_json, progress_bar
from rankwise.cli.parameters import AsJson
from rankwise.errors import Unavailable

if TYPE_CHECKING:
    from rankwise.settings import Settings

_WELCOME = """\
Serving three datasets from a throwaway database. Ctrl-C stops it and deletes them.
  {lunch:<17} five colleagues and four kinds of food
  {films:<17} generated: every title, viewer and rating is invented
  {shop:<17} generated: every product, brand, customer, order and click is invented

Dashboard      {url}/
API reference  {url}/docs

Try, in another terminal:
  D={url}/v1/datasets
  {curl} $D/{lunch}/users/E/predictions
  {curl} "$D/{films}/users/viewer-1/recommendations?explain=true"
  {curl} "$D/{shop}/items/sku-1/related?kind=together"
  {curl} $D/{shop}/scenarios/home/stats

  export {variables}
  rankwise recommend {lunch} A B C D E
  rankwise neighbors {films} --item film-1
  rankwise precision {films}
"""


def demo(host: processes.Host = None, port: processes.Port = None, as_json: AsJson = False) -> None:
    """Serve three sample datasets from a throwaway database."""
    from rankwise.cli.demo_datasets import DATASETS, FILMS, LUNCH, SHOP, load_demo
    from rankwise.cli.workspace import throwaway_workspace

    with throwaway_workspace(host=host, port=port) as workspace:
        settings = workspace.settings
        url = _free_address(settings)
        with progress_bar("Preparing the demo") as report:
            load_demo(workspace, report)
        variables = {
            "RANKWISE_DATABASE_URL": settings.database_url,
            "RANKWISE_CACHE_DIR": str(settings.cache_dir),
        }
        if as_json:
            print_json({"url": url, "datasets": list(DATASETS), "environment": variables})
        else:
            curl = 'curl -H "Authorization: Bearer $RANKWISE_API_KEY"' if settings.api_key else "curl"
            exports = shlex.join(map("=".join, variables.items()))
            typer.echo(
                _WELCOME.format(lunch=LUNCH, films=FILMS, shop=SHOP, url=url, curl=curl, variables=exports)
            )
        # Through the environment, so that the worker's process uses the throwaway database too.
        os.environ.update(variables)
        os.environ.setdefault("RANKWISE_LOG_LEVEL", "warning")
        processes.serve(host, port)


def _free_address(settings: "Settings") -> str:
    """Checked first, so that a taken port is not discovered after the fits."""
    host, port, ipv6 = settings.host, settings.port, ":" in settings.host
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET).close()
    except OSError:
        detail = f"Cannot listen on {host}, port {port}. Choose another with --port."
        raise Unavailable("address_unusable", detail) from None
    return f"http://[{host}]:{port}" if ipv6 else f"http://{host}:{port}"
