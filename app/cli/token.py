"""`genofill token`: access for whoever can reach the data directory. It works while the server runs."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.options import data_dir_option
from genofill_core.errors import InputError
from jobs_store.vocabulary import TOKEN_DAYS, Role, SecretKind

if TYPE_CHECKING:
    from sqlalchemy import Connection

admin_option = click.option("--admin", is_flag=True, help="Make the user an admin.")


@click.group()
def command() -> None:
    """Make and revoke tokens and sign-in links."""


@command.command()
@click.argument("user")
@click.option("--name", default="command line", help="What the token is for.")
@click.option("--days", default=TOKEN_DAYS, type=click.IntRange(1, 3650), help="How long it works.")
@admin_option
@data_dir_option
def create(user: str, name: str, days: int, admin: bool, data_dir: Path) -> None:
    """Print a new token for USER, who becomes a member if new."""
    from jobs_store import audit, credentials
    from jobs_store.store import open_store

    with open_store(data_dir).write() as db:
        secret, _ = credentials.issue(db, _user_id(db, user, admin), SecretKind.TOKEN, days * credentials.DAY, name)
        audit.record(db, audit.SERVER, "token.create", user)
    click.echo(secret)


@command.command()
@click.argument("user")
@click.option("--url", envvar="GENOFILL_PUBLIC_URL", default="http://127.0.0.1:8000", help="The server's address.")
@admin_option
@data_dir_option
def link(user: str, url: str, admin: bool, data_dir: Path) -> None:
    """Print a one-time link that sets the password of USER, who becomes a member if new."""
    from jobs_store import audit, credentials
    from jobs_store.store import open_store

    with open_store(data_dir).write() as db:
        invitation, _ = credentials.invite(db, _user_id(db, user, admin), url)
        audit.record(db, audit.SERVER, "user.invite", user)
    click.echo(invitation)


@command.command()
@click.argument("user")
@data_dir_option
def revoke(user: str, data_dir: Path) -> None:
    """Revoke all the tokens, sessions and links of USER."""
    from jobs_store import audit, credentials, users
    from jobs_store.store import open_store

    with open_store(data_dir).write() as db:
        credentials.revoke_all(db, users.get(db, user).id, *SecretKind)
        audit.record(db, audit.SERVER, "token.revoke", user)


def _user_id(db: "Connection", name: str, admin: bool) -> int:
    from jobs_store import audit, users

    user = users.find(db, name)
    if user is None:
        user = users.create(db, name, Role.MEMBER)
        audit.record(db, audit.SERVER, "user.create", name)
    if user.disabled:
        raise InputError(f"The user {name!r} is disabled. An admin can enable them on the admin page.")
    if admin and user.role != Role.ADMIN:
        users.change(db, name, {"role": Role.ADMIN})
        audit.record(db, audit.SERVER, "user.change", f"{name} {Role.ADMIN}")
    return int(user.id)
