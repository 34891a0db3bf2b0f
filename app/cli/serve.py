"""`genofill serve`."""

import shlex
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from app.cli.options import data_dir_option
from jobs_store.vocabulary import Role


@click.command()
@data_dir_option
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes any free port.")
@click.option("--worker/--no-worker", "with_worker", default=True, help="Run a worker too.")
def command(data_dir: Path, host: str, port: int, with_worker: bool) -> None:
    """Start the API, the web pages and a worker."""
    from app.api.embedded_worker import embedded_worker
    from app.api.server import Server, listen
    from jobs_store import users
    from jobs_store.credentials import create_first_admin
    from jobs_store.store import open_store

    store = open_store(data_dir)
    for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again at its end, and the worker must stop next
        signal.signal(stop, lambda *_: sys.exit())
    with listen(host, port) as listener, embedded_worker(data_dir) if with_worker else nullcontext():
        server = Server(store)
        shown_host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = store.settings.public_url or f"http://{shown_host}:{listener.getsockname()[1]}"
        if store.settings.first_admin and (admin := create_first_admin(store, url)):
            name, token, link = admin
            click.echo(f"Made the user {name!r}. These two secrets are shown only once.")
            click.echo(f"  Set a password: {link}\n  Admin token:    {token}")
        else:
            with store.read() as db:
                admins = [user for user in users.everyone(db) if user.role == Role.ADMIN and not user.disabled]
            if not any(user.has_password for user in admins):
                words = ["genofill", "token", "link", admins[0].name if admins else "NAME", "--admin", "--url", url]
                click.echo("No admin has set a password yet. This prints a new link that sets one:")
                click.echo(f"  {shlex.join([*words, '--data-dir', str(data_dir)])}")
        click.echo(f"Serving {data_dir} at {url}")
        server.run([listener])
