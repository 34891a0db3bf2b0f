"""Signing in and out, invitations, passwords and tokens."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from sqlalchemy import Connection

from app.api import schemas
from app.api.context import Context, Server, SignedIn, address_of
from app.api.gate import COOKIE, csrf_token
from jobs_store import audit, credentials, passwords, users
from jobs_store.errors import NotFound
from jobs_store.tables import Record
from jobs_store.vocabulary import SecretKind

router = APIRouter(tags=["account"])


@router.post("/session")
def sign_in(request: Request, response: Response, server: Server, body: schemas.SignIn) -> schemas.Me:
    """Set the cookie that the web pages use."""
    user = passwords.verify(server.store, body.name.strip(), body.password, address_of(request))
    if user is None:
        raise HTTPException(401, "The name or the password is wrong.")
    with server.store.write() as db:
        return _start_session(server, db, request, response, user.name)


def _start_session(server: Context, db: Connection, request: Request, response: Response, name: str) -> schemas.Me:
    user, seconds = users.get(db, name), int(server.store.settings.session_hours * 3600)
    secret, _ = credentials.issue(db, user.id, SecretKind.SESSION, seconds)
    audit.record(db, audit.Actor(name, address_of(request)), "session.start")
    over_tls = request.url.scheme == "https" or server.base_url(request).startswith("https:")
    response.set_cookie(COOKIE, secret, max_age=seconds, httponly=True, samesite="lax", secure=over_tls)
    return schemas.Me(**user._asdict(), csrf_token=csrf_token(secret))


@router.delete("/session", status_code=204)
def sign_out(response: Response, server: Server, caller: SignedIn) -> None:
    if caller.csrf_token:
        with server.store.write() as db:
            credentials.revoke(db, caller.user_id, caller.credential_id)
            audit.record(db, caller.actor, "session.end")
    response.delete_cookie(COOKIE)


def _invitee(db: Connection, secret: str) -> Record:
    if invitee := credentials.holder(db, SecretKind.INVITATION, secret):
        return invitee
    raise NotFound("This link has been used or has expired. Ask an admin for a new one.")


@router.post("/invitations/check")
def check_invitation(server: Server, body: schemas.InvitationSecret) -> schemas.Invitee:
    with server.store.read() as db:
        return schemas.Invitee.model_validate(users.get(db, _invitee(db, body.secret).name))


@router.post("/invitations/accept")
def accept_invitation(
    request: Request, response: Response, server: Server, body: schemas.InvitationAcceptance
) -> schemas.Me:
    """Set the invited user's password, and sign them in. If they had a password, their tokens are revoked."""
    check_invitation(server, body)  # before the slow hash
    password_hash = passwords.hashed(body.password)
    with server.store.write() as db:
        invitee = _invitee(db, body.secret)
        actor = audit.Actor(invitee.name, address_of(request))
        if users.get(db, invitee.name).has_password:
            _revoke_tokens(db, actor, invitee.user_id)
        passwords.replace(db, invitee.user_id, invitee.name, password_hash)
        audit.record(db, actor, "password.set")
        return _start_session(server, db, request, response, invitee.name)


def _revoke_tokens(db: Connection, actor: audit.Actor, user_id: int) -> None:
    credentials.revoke_all(db, user_id, SecretKind.TOKEN)
    audit.record(db, actor, "token.revoke", str(actor.name))


@router.get("/me")
def get_me(server: Server, caller: SignedIn) -> schemas.Me:
    with server.store.read() as db:
        return schemas.Me(**users.get(db, caller.name)._asdict(), csrf_token=caller.csrf_token)


@router.put("/me/password", status_code=204)
def change_password(server: Server, caller: SignedIn, body: schemas.PasswordChange) -> None:
    """Your other sessions end. Your tokens keep working, unless you ask for them to be revoked."""
    if not passwords.verify(server.store, caller.name, body.current_password, caller.address):
        raise HTTPException(403, "The current password is wrong.")
    password_hash = passwords.hashed(body.new_password)
    with server.store.write() as db:
        passwords.replace(db, caller.user_id, caller.name, password_hash, keep_session=caller.credential_id)
        audit.record(db, caller.actor, "password.set")
        if body.revoke_tokens:
            _revoke_tokens(db, caller.actor, caller.user_id)


@router.get("/tokens")
def list_tokens(server: Server, caller: SignedIn) -> list[schemas.Token]:
    with server.store.read() as db:
        return list(map(schemas.Token.model_validate, credentials.tokens_of(db, caller.user_id)))


@router.post("/tokens", status_code=201)
def create_token(server: Server, caller: SignedIn, body: schemas.NewToken) -> schemas.IssuedToken:
    with server.store.write() as db:
        secret, row = credentials.issue(db, caller.user_id, SecretKind.TOKEN, body.days * credentials.DAY, body.name)
        audit.record(db, caller.actor, "token.create", str(row.id), label=body.name)
    return schemas.IssuedToken(**row._asdict(), token=secret)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(server: Server, caller: SignedIn, token_id: Annotated[int, Path(ge=0, le=2**53)]) -> None:
    with server.store.write() as db:
        name = credentials.revoke(db, caller.user_id, token_id)
        audit.record(db, caller.actor, "token.revoke", str(token_id), label=name)
