"""Users, quotas, retention, workers and the audit log. The gate lets only admins through to /admin."""

import json
from typing import Annotated

from fastapi import APIRouter, Query, Request
from sqlalchemy import Connection

from app.api import schemas
from app.api.context import PageNumber, PageSize, Search, Server, SignedIn
from jobs_store import audit, audit_wording, credentials, users, workers
from jobs_store.tables import Record
from jobs_store.vocabulary import SecretKind

router = APIRouter(prefix="/admin", tags=["admin"])


@router.get("/users")
def list_users(server: Server, caller: SignedIn) -> list[schemas.User]:
    with server.store.read() as db:
        return list(map(schemas.User.model_validate, users.everyone(db)))


@router.post("/users", status_code=201)
def create_user(request: Request, server: Server, caller: SignedIn, body: schemas.NewUser) -> schemas.Invitation:
    """Make a user, and the link by which they set their password."""
    with server.store.write() as db:
        user = users.create(db, body.name, body.role)
        audit.record(db, caller.actor, "user.create", f"{user.name} {user.role}")
        return _invite(db, user, server.base_url(request))


@router.post("/users/{name}/invitation", status_code=201)
def invite_again(request: Request, server: Server, caller: SignedIn, name: str) -> schemas.Invitation:
    """Make a new link, for a user who has lost theirs or forgotten their password."""
    with server.store.write() as db:
        user = users.get(db, name)
        audit.record(db, caller.actor, "user.invite", user.name)
        return _invite(db, user, server.base_url(request))


def _invite(db: Connection, user: Record, base_url: str) -> schemas.Invitation:
    link, row = credentials.invite(db, user.id, base_url)
    return schemas.Invitation(**user._asdict(), link=link, expires_at=row.expires_at)


@router.patch("/users/{name}")
def change_user(server: Server, caller: SignedIn, name: str, body: schemas.UserChange) -> schemas.User:
    """Disabling a user revokes their tokens, sessions and links, and keeps their jobs."""
    changes = body.model_dump(exclude_unset=True)
    with server.store.write() as db:
        user = users.change(db, name, changes)
        if user.disabled:
            credentials.revoke_all(db, user.id, *SecretKind)
        audit.record(db, caller.actor, "user.change", f"{user.name} {json.dumps(changes)}")
    return schemas.User.model_validate(user)


@router.get("/policy")
def get_policy(server: Server, caller: SignedIn) -> schemas.Policy:
    with server.store.read() as db:
        return schemas.Policy.model_validate(users.get_policy(db))


@router.put("/policy")
def set_policy(server: Server, caller: SignedIn, body: schemas.Policy) -> schemas.Policy:
    """A new retention period applies to older jobs too, but gives each the whole period from now."""
    with server.store.write() as db:
        users.set_policy(db, body.model_dump())
        audit.record(db, caller.actor, "policy.change", body.model_dump_json())
    return body


@router.get("/workers")
def list_workers(server: Server, caller: SignedIn) -> list[schemas.Worker]:
    with server.store.read() as db:
        return list(map(schemas.Worker.model_validate, workers.alive(db)))


@router.get("/audit")
def read_audit_log(
    server: Server,
    caller: SignedIn,
    user: str | None = None,
    action: Annotated[str, Query(description="The whole or a part, such as job.download or download.")] = "",
    job_id: str | None = None,
    panel: str | None = None,
    search: Search = "",
    page: PageNumber = 1,
    per_page: PageSize = 50,
) -> schemas.Page[schemas.AuditEntry]:
    """Newest first."""
    with server.store.read() as db:
        rows, total = audit.entries(db, search, page, per_page, action, user=user, job_id=job_id, panel=panel)
    entries = [row._asdict() | {"description": audit_wording.describe(row)} for row in rows]
    return schemas.Page[schemas.AuditEntry].of((entries, total), page, per_page)
