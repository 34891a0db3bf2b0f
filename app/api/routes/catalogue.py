"""The public panels that an admin can install."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from app.api import schemas, submitting
from app.api.context import Server, SignedIn
from app.api.forms import Form
from app.api.intake import documented_form, take_options
from app.api.routes.jobs import Wait
from app.api.routes.submissions import NAME_TEXT, IdempotencyKey, start_job
from genofill.catalogue.entries import Entry, list_entries
from genofill.catalogue.plan import Plan, plan_of
from genofill.catalogue.spec import InstallOptions

router = APIRouter(prefix="/admin/catalogue", tags=["admin"])


class Estimate(Plan):
    summary: list[str] = Field(description="The same in sentences.")


@router.get("")
def list_catalogue(server: Server, caller: SignedIn) -> list[Entry]:
    return list_entries(server.store.files.panels)


@router.get("/plan")
def plan_installation(
    server: Server,
    caller: SignedIn,
    catalogue: Annotated[str, Query(description="The entry's name.")],
    panel: str | None = None,
    chromosomes: str | None = None,
) -> Estimate:
    """What an installation would download, and the disk and time that it needs. It starts nothing."""
    given: dict[str, Any] = {"catalogue": catalogue, "panel": panel, "chromosomes": chromosomes}
    plan = plan_of(take_options(Form(), InstallOptions, given), server.store.files.panels)
    return Estimate(**dict(plan), summary=plan.sentences())


@router.post("/install", status_code=202, openapi_extra=documented_form(InstallOptions, NAME_TEXT))
async def install(
    request: Request, server: Server, caller: SignedIn, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> schemas.Job:
    """Download, build and train a panel, as a job. A public one is shared with everyone, a chromosome at a time."""
    return await start_job(request, server, caller, submitting.plan_install, idempotency_key, wait)
