"""Panels and their models: who may use them, and moving them between servers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.context import NO_BODY_LIMIT, Caller, Context, PageNumber, PageSize, Server, SignedIn
from app.api.forms import Form, read_fields
from app.api.intake import GENOTYPES, Intake, documented_form, receiving, take_options
from app.api.routes.results import zip_download
from app.api.submitting import take_share_with
from genofill_core.errors import InputError
from jobs_store import audit, job_queries, panel_access, panel_removal, uploads
from jobs_store.errors import NotFound
from jobs_store.store import Store
from jobs_store.vocabulary import UNFINISHED
from models_store import archive, bundles, panels
from models_store.lifecycle import has_models
from models_store.manifests import PanelName

MODELS_PER_PAGE = 500
SHARE_TEXT = {
    "share_with": "'everyone', 'admins', or members' names with commas. Using a panel amounts to reading it, so by "
    "default a new panel is for admins only. One that exists keeps its access."
}
IMPORT_TEXTS = {"panel": "Another name for the panel."} | SHARE_TEXT

router = APIRouter(tags=["panels"])


def _open(server: Context, caller: Caller, name: str) -> panels.Panel:
    with server.store.read() as db:
        allowed = caller.is_admin or panel_access.may_use(server.store, db, caller.user_id, name)
    if allowed and (panel := panels.find_panel(server.store.files.panels, name)):
        return panel
    raise NotFound("There is no such panel.")


def _summary(server: Context, panel: panels.Panel) -> dict[str, Any]:
    with server.store.read() as db:
        restricted = panel_access.members(server.store, db, panel.name) is not None
    return {
        "name": panel.name,
        "species": panel.manifest.species,
        "build": panel.manifest.build,
        "samples": panel.manifest.n_samples,
        "sites": panel.manifest.n_rows,
        "chromosomes": list(panel.chromosomes),
        "architectures": sorted(bundles.count_models(panel)),
        "restricted": restricted,
    }


def _status(store: Store, db: Connection, name: str) -> schemas.PanelStatus:
    training, problem = job_queries.latest_training(db, name), _damage(store, name)
    waiting = "training" if training and training.state in UNFINISHED else "unfinished"
    return schemas.PanelStatus(
        name=name,
        state="damaged" if problem else "ready" if has_models(store.files.panels / name) else waiting,
        problem=problem,
        users=panel_access.members(store, db, name),
        training_job=training and training.id,
    )


def _damage(store: Store, name: str) -> str | None:
    try:
        if panel := panels.find_panel(store.files.panels, name):
            list(islice(_bundles_of(panel, None)[0], MODELS_PER_PAGE))
        elif has_models(store.files.panels / name):
            return f"Panel {name} has no {panels.PANEL_FILE}, or a name that no panel can have. Restore it from a copy."
    except InputError as error:
        return str(error)
    except OSError as error:
        return f"A file of panel {name} can't be read: {error.strerror}."
    return None


def _bundles_of(panel: panels.Panel, chromosome: str | None) -> tuple[Iterable[bundles.Bundle], int]:
    """With their number. A genome can have thousands, which are read only as far as the caller goes."""
    if chromosome is not None or (total := len(bundles.bundle_paths(panel))) <= MODELS_PER_PAGE:
        listed = bundles.list_bundles(panel, chromosome, with_retired=True)
        return listed, len(listed)
    return _along_genome(panel), total


def _along_genome(panel: panels.Panel) -> Iterator[bundles.Bundle]:
    seen: set[str] = set()  # one bundle can serve many short contigs
    for name in panel.chromosomes:
        listed = bundles.list_bundles(panel, name, with_retired=True)
        yield from (bundle for bundle in listed if bundle.id not in seen)
        seen.update(bundle.id for bundle in listed)


def _model(bundle: bundles.Bundle, retired: bool) -> schemas.PanelModel:
    manifest = bundle.manifest
    scores = [score for score in manifest.scores.values() if score.mse is not None]
    hidden = sum(score.hidden for score in scores)
    pooled = {
        name: sum(getattr(score, name) * score.hidden for score in scores) / hidden if hidden else None
        for name in ("mse", "baseline_mse")
    }
    return schemas.PanelModel(
        id=bundle.id,
        architecture=manifest.architecture,
        region=manifest.region,
        chromosome=manifest.chromosome,
        start=manifest.first_position,
        end=manifest.last_position,
        missing_rate_bin=str(manifest.missing_rate_bin),
        retired=retired,
        **pooled,
    )


def _record(server: Context, caller: Caller, action: str, name: str, *models: str) -> None:
    with server.store.write() as db:
        audit.record(db, caller.actor, action, " ".join([name, *models]), panel=name)


@router.get("/panels")
def list_panels(server: Server, caller: SignedIn) -> list[schemas.Panel]:
    """The panels that you may use. `self` is always there too."""
    with server.store.read() as db:
        offered = panel_access.offered(server.store, db, caller.user_id)
    return [schemas.Panel(**_summary(server, panel)) for panel in offered]


@router.get("/panels/{name}")
def get_panel(
    server: Server,
    caller: SignedIn,
    name: str,
    chromosome: Annotated[str | None, Query(description="Only this chromosome's models.")] = None,
    page: PageNumber = 1,
    per_page: PageSize = MODELS_PER_PAGE,
) -> schemas.PanelDetail:
    """With one page of its models, along the genome."""
    panel = _open(server, caller, name)
    if chromosome is not None and chromosome not in panel.chromosomes:
        raise NotFound("The panel has no such chromosome.")
    found, total = _bundles_of(panel, chromosome)
    retired = bundles.retired_ids(panel)
    models = [_model(one, one.id in retired) for one in islice(found, (page - 1) * per_page, page * per_page)]
    return schemas.PanelDetail(**_summary(server, panel), models=models, total_models=total)


@router.get("/admin/panels", tags=["admin"])
def list_all_panels(server: Server, caller: SignedIn) -> list[schemas.PanelStatus]:
    """Every panel, with those that are unfinished or damaged, and who may use each."""
    with server.store.read() as db:
        return [_status(server.store, db, name) for name in panels.folder_names(server.store.files.panels)]


@router.delete("/admin/panels/{name}", status_code=204, tags=["admin"])
def delete_panel(server: Server, caller: SignedIn, name: str) -> None:
    """Its models and access list go too. Queued jobs that need it fail. While a job runs with it, the answer is 409."""
    panel_removal.delete_panel(server.store, caller.actor, name)


@router.get("/admin/panels/{name}/access", tags=["admin"])
def get_access(server: Server, caller: SignedIn, name: PanelName) -> schemas.PanelAccess:
    with server.store.read() as db:
        return schemas.PanelAccess(users=panel_access.members(server.store, db, name))


@router.put("/admin/panels/{name}/access", tags=["admin"])
def set_access(server: Server, caller: SignedIn, name: PanelName, body: schemas.PanelAccess) -> schemas.PanelAccess:
    """Whoever may use a panel can work out its genotypes. The panel need not exist yet."""
    with server.store.write() as db:
        panel_access.share(server.store, db, caller.actor, name, body.users)
    return get_access(server, caller, name)


@router.post("/admin/panels/{name}/models/{model_id}/retire", status_code=204, tags=["admin"])
def retire_model(server: Server, caller: SignedIn, name: str, model_id: str) -> None:
    """No new job will choose it. Old jobs still name it."""
    bundles.set_retired(_open(server, caller, name), [model_id])
    _record(server, caller, "model.retire", name, model_id)


@router.delete("/admin/panels/{name}/models/{model_id}/retire", status_code=204, tags=["admin"])
def restore_model(server: Server, caller: SignedIn, name: str, model_id: str) -> None:
    bundles.set_retired(_open(server, caller, name), [model_id], retired=False)
    _record(server, caller, "model.restore", name, model_id)


@router.get("/admin/panels/{name}/export", tags=["admin"], response_class=StreamingResponse)
def export_panel(
    server: Server,
    caller: SignedIn,
    name: str,
    model: Annotated[Sequence[str], Query(description="By default, all that are not retired.")] = (),
    weights_only: Annotated[bool, Query(description="Leave out the reference's haplotypes.")] = False,
    check: Annotated[bool, Query(description="Only answer 204 if the export would work.")] = False,
) -> Response:
    """A zip that another server can import. It holds, or can reveal, the reference's genotypes."""
    pieces = archive.export_stream(_open(server, caller, name), model or None, weights_only)
    if check:
        return Response(status_code=204)
    _record(server, caller, "panel.export", name, *model)
    return zip_download(pieces, name)


@router.post(
    "/admin/panels/import",
    status_code=201,
    tags=["admin"],
    max_body_size=NO_BODY_LIMIT,
    openapi_extra=documented_form(None, IMPORT_TEXTS, GENOTYPES),
)
async def import_panel(request: Request, server: Server, caller: SignedIn) -> schemas.PanelDetail:
    """Install an export, or add its models to the panel that has the same reference. Checksums are verified."""
    async with receiving(request, server.store, caller) as intake:
        return await run_in_threadpool(_import, server, intake)


@router.post(
    "/admin/panels/import/check", status_code=204, tags=["admin"], openapi_extra=documented_form(None, IMPORT_TEXTS)
)
async def check_import(request: Request, server: Server, caller: SignedIn) -> None:
    """Refuse an import's name or members before a long upload. It starts nothing."""
    await run_in_threadpool(_import_fields, server, await read_fields(request))


class _ImportOptions(schemas.Body):
    panel: PanelName | None = None


def _import_fields(server: Context, form: Form) -> tuple[str | None, str | None]:
    with server.store.read() as db:
        share_with = take_share_with(db, form)
    return take_options(form, _ImportOptions, {}).panel, share_with


def _import(server: Context, intake: Intake) -> schemas.PanelDetail:
    with server.store.read() as db:
        intake.gather(db, GENOTYPES)
    name, share_with = _import_fields(server, intake.form)
    if len(intake.inputs) != 1:
        raise InputError("Send one exported zip as 'files'.")
    panel = archive.import_panel(server.store.files.panels, intake.path(0), name)
    uploads.remove(server.store, intake.upload_ids)
    _record(server, intake.caller, "panel.import", panel.name)
    if share_with:
        with server.store.write() as db:
            members = panel_access.parse_members(db, share_with)
            panel_access.share(server.store, db, intake.caller.actor, panel.name, members)
    return get_panel(server, intake.caller, panel.name)
