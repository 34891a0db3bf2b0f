"""What routes ask for: the server's shared parts, and who is calling."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request, Security
from fastapi.security import HTTPBearer

from app.api.watcher import Watcher
from jobs_store.audit import Actor
from jobs_store.store import Store
from jobs_store.vocabulary import Role
from worker.broker import Broker

API = "/api/v1"
NO_BODY_LIMIT = 2**62  # for routes that count what they receive against the user's own limits


@dataclass(frozen=True)
class Context:
    store: Store
    broker: Broker
    watcher: Watcher

    def base_url(self, request: Request) -> str:
        return self.store.settings.public_url or str(request.base_url)


@dataclass(frozen=True, kw_only=True)
class Caller:
    user_id: int
    name: str
    role: Role
    address: str
    credential_id: int
    csrf_token: str | None  # None: they came with a token, not a cookie

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.address)

    @property
    def job_owner(self) -> int | None:
        """Whose jobs they may reach. None means everyone's."""
        return None if self.is_admin else self.user_id


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


# These are coroutines because FastAPI would send a plain function to another thread.
async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _caller(request: Request, _: Annotated[object, Security(HTTPBearer(auto_error=False))]) -> Caller:
    """The gate has authenticated them. The scheme is named here only for the OpenAPI page."""
    caller: Caller = request.state.caller
    return caller


Server = Annotated[Context, Depends(_context)]
SignedIn = Annotated[Caller, Depends(_caller)]
PageNumber = Annotated[int, Query(ge=1, le=10**9)]
Search = Annotated[str, Query(max_length=200, description="Words, or parts of words, in any order and letter case.")]
PageSize = Annotated[int, Query(ge=1, le=500)]
