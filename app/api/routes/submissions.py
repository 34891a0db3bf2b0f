"""Starting jobs."""

import shutil
from collections.abc import Callable
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Header, Request, Response
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.context import API, NO_BODY_LIMIT, Context, Server, SignedIn
from app.api.forms import FormFile
from app.api.intake import GENOTYPES, MAPS, Intake, documented_form, receiving
from app.api.routes.jobs import Wait, wait_for
from app.api.routes.panels import visible_names
from genofill import example
from genofill.spec import SELF_PANEL, ImputeOptions
from genofill.training.spec import TrainOptions
from genofill_core.errors import InputError
from jobs_store import jobs, workers
from jobs_store.vocabulary import JobKind, Queue
from worker.broker import wake

JOB_TEXTS = {"name": "A label for the job.", "inputs_from": "The id of your earlier job, to use its files again."}
MAX_NAME = 200

router = APIRouter(tags=["jobs"])
log = structlog.get_logger()

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="Sending the same key again gives the first job, not a second.")
]
Planner = Callable[[Connection, Intake], dict[str, Any]]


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
    return await wait_for(server, caller, job_id, wait)


@router.post("/jobs/example", status_code=202)
async def submit_example(request: Request, server: Server, caller: SignedIn) -> schemas.Job:
    """Impute the example that ships with genofill."""
    async with receiving(request, server.store, caller, has_form=False) as intake:
        job_id = await run_in_threadpool(_accept, server, intake, _plan_example, None)
    return await wait_for(server, caller, job_id, 0)


@router.post(
    "/admin/training",
    status_code=202,
    tags=["admin"],
    max_body_size=NO_BODY_LIMIT,
    openapi_extra=documented_form(TrainOptions, JOB_TEXTS, GENOTYPES, MAPS),
)
async def submit_training(
    request: Request, server: Server, caller: SignedIn, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> schemas.Job:
    """Build a panel from a reference, or add models to one. Follow it like any other job."""
    async with receiving(request, server.store, caller) as intake:
        job_id = await run_in_threadpool(_accept, server, intake, _plan_training, idempotency_key)
    return await wait_for(server, caller, job_id, wait)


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
            name=(name or (intake.inputs[0]["name"] if intake.inputs else planned["options"]["panel"]))[:MAX_NAME],
            inputs=intake.inputs,
            uploads=intake.upload_ids,
            idempotency_key=key,
            fingerprint=fingerprint,
            **planned,
        )
        queue = job.queue if job.queue == Queue.CPU else workers.served_by(job.queue, workers.alive(db))
    intake.accepted = True  # if the commit's answer is lost, the job may exist, and housekeeping decides
    try:
        job_id = jobs.submit(server.store, caller.actor, job)
    except InputError:
        intake.accepted = False
        raise
    intake.accepted = job_id == job.id
    wake(server.celery, queue, job_id)
    log.info("job submitted", job_id=job_id, user=caller.name)
    return job_id


def _plan_imputation(db: Connection, intake: Intake) -> dict[str, Any]:
    intake.gather(db, GENOTYPES)
    options = intake.options(ImputeOptions)
    if not intake.inputs:
        raise InputError("The request holds no file. With curl, add -F files=@FILE.")
    visible = visible_names(intake.store, db, intake.caller)
    if options.panel not in (SELF_PANEL, *visible):
        choices = ", ".join([*visible, SELF_PANEL])
        raise InputError(f"There is no panel named {options.panel[:64]!r} that you can use. Choose from: {choices}.")
    return {"kind": JobKind.IMPUTE, "options": options.model_dump(), "visible_panels": visible}


def _plan_example(db: Connection, intake: Intake) -> dict[str, Any]:
    panel = example.install_example(intake.store.files.panels)
    shutil.copyfile(example.EXAMPLE_UPLOAD, intake.path(0))
    intake.form.files.append(FormFile("files", example.EXAMPLE_UPLOAD.name, intake.path(0).stat().st_size))
    intake.form.fields["panel"] = [panel.name]
    return _plan_imputation(db, intake)


def _plan_training(db: Connection, intake: Intake) -> dict[str, Any]:
    intake.gather(db, GENOTYPES, MAPS)
    options = intake.options(TrainOptions)
    queue = Queue.CPU if options.architecture == "mosaic" else Queue.GPU
    return {"kind": JobKind.TRAIN, "options": options.model_dump(), "visible_panels": None, "queue": queue}
