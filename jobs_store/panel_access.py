"""Who may use which panel. Using a panel amounts to reading it, so only admins may until it is shared.

Access is given to a panel's id and not to its name, so a later panel of the same name never inherits it.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias
from zipfile import ZipFile

from sqlalchemy import Connection, bindparam, delete, insert, select

from genofill.example import EXAMPLE_ARCHIVE, EXAMPLE_PANEL
from genofill.spec import SELF_PANEL
from jobs_store import audit, users
from jobs_store.store import Store
from jobs_store.tables import jobs, panel_shares
from jobs_store.tables import users as user_table
from jobs_store.vocabulary import Role
from models_store.lifecycle import has_models, panel_id, reserve_id
from models_store.manifests import PanelManifest
from models_store.panels import PANEL_FILE, Panel, list_panels, sound_panel

Members: TypeAlias = Sequence[str] | None  # who may use a panel besides the admins; None means everyone

EVERYONE, ADMINS = "everyone", "admins"

_SHARE = select(panel_shares).where(panel_shares.c.panel == bindparam("panel"))
_USER = select(user_table.c.name, user_table.c.role).where(user_table.c.id == bindparam("user"))


def members(store: Store, db: Connection, name: str) -> Members:
    share = db.execute(_SHARE, {"panel": name}).first()
    if share and share.panel_id == panel_id(store.files.panels, name):
        listed: Members = share.users
        return listed
    return None if name == EXAMPLE_PANEL and _is_public(sound_panel(store.files.panels, name)) else []


def _is_public(panel: Panel | None) -> bool:
    """The example's genotypes ship with genofill. A panel that only has its name is as private as any other."""
    return panel is not None and {one.reference_sha256 for one in panel.manifest.chromosomes} == _example_checksums()


@cache
def _example_checksums() -> set[str]:
    with ZipFile(EXAMPLE_ARCHIVE) as archive:
        return {one.reference_sha256 for one in PanelManifest.parse(archive.read(PANEL_FILE), PANEL_FILE).chromosomes}


def may_use(store: Store, db: Connection, user_id: int, name: str) -> bool:
    """No one may use a panel that is gone, damaged or unfinished. `name` may be any text that a user gave."""
    if name == SELF_PANEL:
        return True
    panel = sound_panel(store.files.panels, name)
    return panel is not None and _is_offered(store, db, user_id, panel)


def offered(store: Store, db: Connection, user_id: int) -> list[Panel]:
    return [panel for panel in list_panels(store.files.panels) if _is_offered(store, db, user_id, panel)]


def _is_offered(store: Store, db: Connection, user_id: int, panel: Panel) -> bool:
    if not has_models(panel.path):
        return False
    if (listed := members(store, db, panel.name)) is None:
        return True
    user = db.execute(_USER, {"user": user_id}).one()
    return bool(user.role == Role.ADMIN or user.name in listed)


def parse_members(db: Connection, text: str) -> Members:
    """Read 'everyone', 'admins', or names with commas, which must be users'."""
    names = text.replace(",", " ").split()
    if [name.lower() for name in names] == [EVERYONE]:
        return None
    return [] if [name.lower() for name in names] == [ADMINS] else [users.get(db, name).name for name in names]


def share(store: Store, db: Connection, actor: audit.Actor, name: str, names: Members) -> None:
    """Replace the panel's access list. If no panel has the name, the list is for the next one that does."""
    listed = None if names is None else sorted({users.get(db, one).name for one in names})
    forget(db, name)
    db.execute(insert(panel_shares).values(panel=name, panel_id=reserve_id(store.files.panels, name), users=listed))
    audit.record(db, actor, "panel.restrict", f"{name} {json.dumps(listed)}", panel=name)


def share_trained(store: Store, db: Connection, job_id: str) -> None:
    """Do what a training asked for, now that it has succeeded."""
    query = select(jobs.c.options, jobs.c.share_with, user_table.c.name).join_from(jobs, user_table)
    job = db.execute(query.where(jobs.c.id == job_id)).first()
    if job and job.share_with:
        share(store, db, audit.Actor(job.name, None), job.options["panel"], parse_members(db, job.share_with))


def forget(db: Connection, name: str) -> None:
    db.execute(delete(panel_shares).where(panel_shares.c.panel == name))
