"""A panel that was installed from a public entry of the catalogue starts shared with everyone."""

from sqlalchemy import Connection, select

from jobs_store import audit, panel_access
from jobs_store.store import Store
from jobs_store.tables import panel_shares
from models_store.lifecycle import panel_id
from models_store.panels import sound_panel


def share_if_public(store: Store, db: Connection, actor: audit.Actor, name: str) -> None:
    """Call it as each chromosome is installed. A list that an admin has made for this panel stays."""
    panel = sound_panel(store.files.panels, name)
    listed_for = db.scalar(select(panel_shares.c.panel_id).where(panel_shares.c.panel == name))
    is_public = panel and panel.manifest.origin and panel.manifest.origin.public
    if is_public and listed_for != panel_id(store.files.panels, name):
        panel_access.share(store, db, actor, name, None)
