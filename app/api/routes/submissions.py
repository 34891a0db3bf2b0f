"""Starting jobs."""

import json
import shutil
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Header, HTTPException, Request, Response
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.context import API, NO_BODY_LIMIT, Caller, Context, Server, SignedIn
from app.api.forms import Form, FormFile, read_fields
from app.api.intake import GENOTYPES, MAPS, Intake, documented_form, receiving, take_options
from app.api.routes.jobs import Wait, wait_for
from app.api.routes.panels import SHARE_TEXT, take_share_with
from genofill import example
from genofill.spec import SELF_PANEL, ImputeOptions
from genofill.training.spec import TrainOptions
from genofill_core.errors import InputError
from genofill_core.genome.regions import parse_region
from genofill_core.models.registry import WANT_GPU
from jobs_store import job_queries, jobs, panel_access
from jobs_store.store import Store
from jobs_store.vocabulary import JobKind, Queue

NAME_TEXT = {"name": "A label for the job."}
JOB_TEXTS = NAME_TEXT | {
    "inputs_from": "The id of your earlier job, to use its files again.",
    "leave_out": "The position, from 0, of a file of that job to leave out; repeatable.",
}
MAX_NAME = 200

router = APIRouter(tags=["jobs"])
log = structlog.get_logger()

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="Sending the same key again gives the first job, not a second.")
]
Plan = dict[str, Any]  # the fields of a `jobs.Submission` that depend on its kind
Planner = Callable[[Connection, Intake], Plan]
OptionReader = Callable[[Store, Connection, Caller, Form, Mapping[str, Any]], Plan]


@router.post(
    "/jobs",
    status_code=202,
    max_body_size=NO_BODY_LIMIT,
    openapi_extra=documented_form(ImputeOptions, JOB_TEXTS, GENOTYPES),
)
async def submit_job(
    request: Request,
    response: Response,
    server: Server,
    caller: SignedIn,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> schemas.Job:
    """Impute the files that the form holds or names."""
    async with receiving(request, server.store, caller) as intake:
        job_id = await run_in_threadpool(_accept, server, intake, _plan_imputation, idempotency_key)
    response.headers["Location"] = f"{API}/jobs/{job_id}"
    return await wait_for(server, caller, job_id, wait, request)


@router.post("/jobs/example", status_code=202)
async def submit_example(
    request: Request, server: Server, caller: SignedIn, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> schemas.Job:
    """Impute the example that ships with genofill."""
    async with receiving(request, server.store, caller, has_form=False) as intake:
        job_id = await run_in_threadpool(_accept, server, intake, _plan_example, idempotency_key)
    return await wait_for(server, caller, job_id, wait, request)


@router.post("/jobs/check", status_code=204, openapi_extra=documented_form(ImputeOptions, NAME_TEXT))
async def check_job(request: Request, server: Server, caller: SignedIn) -> None:
    """Refuse a job's options, or its panel, before a long upload. It starts nothing."""
    await run_in_threadpool(_check, server.store, caller, await read_fields(request), _read_imputation)


@router.post("/jobs/{job_id}/rerun", status_code=202)
async def rerun_job(
    request: Request,
    server: Server,
    caller: SignedIn,
    job_id: str,
    body: schemas.Rerun | None = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> schemas.Job:
    """Start a new job with the files, name and options of one of yours. This also answers a job's question."""
    changes = body.options if body else {}
    async with receiving(request, server.store, caller, has_form=False) as intake:
        intake.form.fields.update(inputs_from=[job_id], changes=[json.dumps(changes)])  # for the fingerprint too
        if name := changes.get("name"):
            intake.form.fields["name"] = [str(name)]
        new_id = await run_in_threadpool(_accept, server, intake, _plan_rerun, idempotency_key)
    return await wait_for(server, caller, new_id, wait, request)


@router.post(
    "/admin/training",
    status_code=202,
    tags=["admin"],
    max_body_size=NO_BODY_LIMIT,
    openapi_extra=documented_form(TrainOptions, JOB_TEXTS | SHARE_TEXT, GENOTYPES, MAPS),
)
async def submit_training(
    request: Request, server: Server, caller: SignedIn, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> schemas.Job:
    """Build a panel from a reference, or add models to one. Follow it like any other job."""
    async with receiving(request, server.store, caller) as intake:
        job_id = await run_in_threadpool(_accept, server, intake, _plan_training, idempotency_key)
    return await wait_for(server, caller, job_id, wait, request)


@router.post(
    "/admin/training/check",
    status_code=204,
    tags=["admin"],
    openapi_extra=documented_form(TrainOptions, NAME_TEXT | SHARE_TEXT),
)
async def check_training(request: Request, server: Server, caller: SignedIn) -> None:
    """Refuse a training's options before a long upload. It starts nothing."""
    await run_in_threadpool(_check, server.store, caller, await read_fields(request), _read_training)


def _check(store: Store, caller: Caller, form: Form, read: OptionReader) -> None:
    form.take_one("name")
    with store.read() as db:
        read(store, db, caller, form, {})


def _accept(server: Context, intake: Intake, plan: Planner, key: str | None) -> str:
    caller, fingerprint = intake.caller, intake.fingerprint()
    with server.store.read() as db:
        if earlier := jobs.submitted_before(db, caller.user_id, key, fingerprint):
            return earlier
        name = intake.form.take_one("name")
        planned = plan(db, intake)
        job = jobs.Submission(
            id=intake.job_id,
            user_id=caller.user_id,
            name=(name or _default_name(intake) or planned["options"]["panel"])[:MAX_NAME],
            inputs=intake.inputs,
            uploads=intake.upload_ids,
            reused=intake.reused,
            idempotency_key=key,
            fingerprint=fingerprint,
            **planned,
        )
    intake.accepted = True  # if the commit's answer is lost, the job may exist, and housekeeping decides
    try:
        job_id = jobs.submit(server.store, caller.actor, job)
    except InputError:
        intake.accepted = False
        raise
    intake.accepted = job_id == job.id
    server.broker.announce([job.queue])
    log.info("job submitted", job_id=job_id, user=caller.name)
    return job_id


def _default_name(intake: Intake) -> str | None:
    """A name that the user gave goes with the files to the next job."""
    earlier = intake.earlier
    if earlier and earlier.name not in [file["name"] for file in earlier.inputs]:
        return str(earlier.name)
    return intake.inputs[0]["name"] if intake.inputs else None


def _read_imputation(store: Store, db: Connection, caller: Caller, form: Form, defaults: Mapping[str, Any]) -> Plan:
    options = take_options(form, ImputeOptions, defaults)
    if options.region:
        parse_region(options.region)
    visible = [panel.name for panel in panel_access.offered(store, db, caller.user_id)]
    if options.panel not in (SELF_PANEL, *visible):
        choices = ", ".join([*visible, f"'{SELF_PANEL}'"])
        raise InputError(f"There is no panel named {options.panel[:64]!r} that you can use. Choose from: {choices}.")
    return {"kind": JobKind.IMPUTE, "options": options.model_dump(), "visible_panels": visible}


def _read_training(store: Store, db: Connection, caller: Caller, form: Form, defaults: Mapping[str, Any]) -> Plan:
    share_with = take_share_with(db, form)
    options = take_options(form, TrainOptions, defaults)
    if options.region:
        parse_region(options.region)
    queue = Queue.CPU if options.architecture and options.architecture not in WANT_GPU else Queue.GPU
    plan = {"kind": JobKind.TRAIN, "options": options.model_dump(), "visible_panels": None, "queue": queue}
    return plan | {"share_with": share_with}


def _plan_imputation(db: Connection, intake: Intake, defaults: Mapping[str, Any] | None = None) -> Plan:
    intake.gather(db, GENOTYPES)
    plan = _read_imputation(intake.store, db, intake.caller, intake.form, defaults or {})
    if not intake.inputs:
        raise InputError("The request holds no file. With curl, add -F files=@FILE.")
    return plan


def _plan_training(db: Connection, intake: Intake, defaults: Mapping[str, Any] | None = None) -> Plan:
    intake.gather(db, GENOTYPES, MAPS)
    return _read_training(intake.store, db, intake.caller, intake.form, defaults or {})


def _plan_example(db: Connection, intake: Intake) -> Plan:
    panel = example.install_example(intake.store.files.panels)
    shutil.copyfile(example.EXAMPLE_UPLOAD, intake.path(0))
    intake.form.files.append(FormFile("files", example.EXAMPLE_UPLOAD.name, intake.path(0).stat().st_size))
    return _plan_imputation(db, intake, {"panel": panel.name})


def _plan_rerun(db: Connection, intake: Intake) -> Plan:
    fields = intake.form.fields
    earlier = job_queries.get(db, fields["inputs_from"][0], intake.caller.user_id)
    changed = earlier.options | json.loads(fields.pop("changes")[0])
    options = {name: value for name, value in changed.items() if value is not None and name != "name"}
    if earlier.kind == JobKind.IMPUTE:
        return _plan_imputation(db, intake, options)
    if not intake.caller.is_admin:
        raise HTTPException(403, "Only an admin can train.")
    return _plan_training(db, intake, options) | {"share_with": earlier.share_with}
