"""Panels and their models: who may use them, and moving them between servers."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from sqlalchemy import Connection
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.context import NO_BODY_LIMIT, Caller, Context, Server, SignedIn
from app.api.intake import GENOTYPES, Intake, documented_form, receiving
from app.api.routes.results import Download
from genofill_core.errors import InputError
from jobs_store import audit, jobs, uploads, users
from jobs_store.errors import NotFound
from jobs_store.store import Store
from models_store import archive, bundles, panels
from models_store.manifests import PanelName

router = APIRouter(tags=["panels"])


def visible_names(store: Store, db: Connection, caller: Caller) -> list[str]:
    allowed = {} if caller.is_admin else users.panel_restrictions(db)
    names = panels.panel_names(store.files.panels)
    return [name for name in names if name not in allowed or caller.name in allowed[name]]


def _open(server: Context, caller: Caller, name: str) -> panels.Panel:
    with server.store.read() as db:
        if name not in visible_names(server.store, db, caller):
            raise NotFound("There is no such panel.")
    return panels.open_panel(server.store.files.panels, name)


def _summary(server: Context, panel: panels.Panel) -> dict[str, Any]:
    with server.store.read() as db:
        restricted = panel.name in users.panel_restrictions(db)
    return {
        "name": panel.name,
        "species": panel.manifest.species,
        "build": panel.manifest.build,
        "samples": panel.manifest.n_samples,
        "sites": panel.manifest.n_rows,
        "chromosomes": list(panel.chromosomes),
        "architectures": sorted({bundle.manifest.architecture for bundle in bundles.list_bundles(panel)}),
        "restricted": restricted,
    }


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


def _record(server: Context, caller: Caller, action: str, *target: str) -> None:
    with server.store.write() as db:
        audit.record(db, caller.actor, action, " ".join(target))


@router.get("/panels")
def list_panels(server: Server, caller: SignedIn) -> list[schemas.Panel]:
    """The panels that you may use. `self` is always there too."""
    with server.store.read() as db:
        names = visible_names(server.store, db, caller)
    return [schemas.Panel(**_summary(server, panels.open_panel(server.store.files.panels, name))) for name in names]


@router.get("/panels/{name}")
def get_panel(server: Server, caller: SignedIn, name: str) -> schemas.PanelDetail:
    panel = _open(server, caller, name)
    retired = bundles.retired_ids(panel)
    models = [_model(bundle, bundle.id in retired) for bundle in bundles.list_bundles(panel, with_retired=True)]
    return schemas.PanelDetail(**_summary(server, panel), models=models)


@router.get("/admin/panels/{name}/access", tags=["admin"])
def get_access(server: Server, caller: SignedIn, name: str) -> schemas.PanelAccess:
    with server.store.read() as db:
        return schemas.PanelAccess(users=users.panel_restrictions(db).get(name))


@router.put("/admin/panels/{name}/access", tags=["admin"])
def set_access(server: Server, caller: SignedIn, name: PanelName, body: schemas.PanelAccess) -> schemas.PanelAccess:
    """The panel need not exist yet, so that it can be private from its first moment."""
    with server.store.write() as db:
        users.restrict_panel(db, name, body.users)
        audit.record(db, caller.actor, "panel.restrict", f"{name} {json.dumps(body.users)}")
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


@router.get("/admin/panels/{name}/export", tags=["admin"], response_class=FileResponse)
def export_panel(
    server: Server,
    caller: SignedIn,
    name: str,
    model: Annotated[Sequence[str], Query(description="By default, all that are not retired.")] = (),
    weights_only: Annotated[bool, Query(description="Leave out the reference's haplotypes.")] = False,
) -> FileResponse:
    """A zip that another server can import. It holds, or can reveal, the reference's genotypes."""
    panel, files = _open(server, caller, name), server.store.files
    scratch, _ = jobs.open_folder(server.store, caller.name, 0)
    path = files.jobs / scratch / "export.zip"
    try:
        archive.export_panel(panel, path, model or None, weights_only)
    except Exception:
        files.remove_job(scratch)
        raise
    _record(server, caller, "panel.export", name, *model)
    return Download(path, filename=f"{name}.zip", background=BackgroundTask(files.remove_job, scratch))


@router.post(
    "/admin/panels/import",
    status_code=201,
    tags=["admin"],
    max_body_size=NO_BODY_LIMIT,
    openapi_extra=documented_form(None, {"panel": "Another name for the panel."}, GENOTYPES),
)
async def import_panel(request: Request, server: Server, caller: SignedIn) -> schemas.PanelDetail:
    """Install an export, or add its models to the panel that has the same reference. Checksums are verified."""
    async with receiving(request, server.store, caller) as intake:
        return await run_in_threadpool(_import, server, intake)


def _import(server: Context, intake: Intake) -> schemas.PanelDetail:
    with server.store.read() as db:
        intake.gather(db, GENOTYPES)
    name = intake.form.take_one("panel")
    if len(intake.inputs) != 1 or intake.form.fields:
        raise InputError("Send one exported zip as 'files', and no other field than 'panel'.")
    panel = archive.import_panel(server.store.files.panels, intake.path(0), name)
    uploads.remove(server.store, intake.upload_ids)
    _record(server, intake.caller, "panel.import", panel.name)
    return get_panel(server, intake.caller, panel.name)
