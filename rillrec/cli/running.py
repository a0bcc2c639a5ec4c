"""The commands that keep running: `up`, and its two halves."""

from pathlib import Path
from typing import Annotated

import typer

Host = Annotated[str | None, typer.Option(help="Listen on this address. Beyond loopback, RILLREC_API_KEY is required.")]
Port = Annotated[int | None, typer.Option(help="Listen on this port.")]
DataDir = Annotated[Path | None, typer.Option(help="The embedded store's folder.")]


def up(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Run the worker, the API, the dashboard and scheduled retrains."""
    from rillrec.cli.serving import run_server
    from rillrec.settings import load_settings

    run_server(load_settings(host=host, port=port, data_dir=data_dir), with_worker=True)


def serve(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Run the API and the dashboard alone."""
    from rillrec.cli.serving import run_server
    from rillrec.settings import load_settings

    run_server(load_settings(host=host, port=port, data_dir=data_dir), with_worker=False)


def worker(data_dir: DataDir = None) -> None:
    """Apply events, refresh views and publish lists. Any number share the work."""
    from functools import partial

    from rillrec.cli.connect import connected, redis_url
    from rillrec.models import needs
    from rillrec.offline.compiling import compile_once
    from rillrec.settings import load_settings
    from rillrec.streams.app import run_worker
    from rillrec.streams.processes import start_logging

    settings = load_settings(data_dir=data_dir)
    start_logging()
    needs.prepare([settings.publish.model], settings)
    compile_once()
    with redis_url(settings) as url:
        run_worker(partial(connected, settings, url, helps=False))


def prepare() -> None:
    """Fetch WordNet and compile the numeric code now, not on first use. For building images."""
    from rillrec.models.wordnet_setup import ensure_wordnet, wordnet_in_background
    from rillrec.offline.compiling import compile_once

    with wordnet_in_background():
        compile_once()
        ensure_wordnet()
