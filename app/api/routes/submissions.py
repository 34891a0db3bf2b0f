"""Starting jobs."""

import json
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api import schemas, submitting
from app.api.context import API, NO_BODY_LIMIT, Server, SignedIn
from app.api.forms import read_fields
from app.api.intake import GENOTYPES, MAPS, documented_form, receiving
from app.api.routes.jobs import Wait, wait_for
from app.api.routes.panels import SHARE_TEXT
from genofill.spec import ImputeOptions
from genofill.training.spec import TrainOptions

NAME_TEXT = {"name": "A label for the job."}
JOB_TEXTS = NAME_TEXT | {
    "inputs_from": "The id of your earlier job, to use its files again.",
    "leave_out": "The position, from 0, of a file of that job to leave out; repeatable.",
}

router = APIRouter(tags=["jobs"])

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="Sending the same key again gives the first job, not a second.")
]


async def start_job(
    request: Request,
    server: Server,
    caller: SignedIn,
    plan: submitting.Planner,
    idempotency_key: str | None,
    wait: float,
    *,
    has_form: bool = True,
) -> schemas.Job:
    async with receiving(request, server.store, caller, has_form=has_form) as intake:
        job_id = await run_in_threadpool(submitting.accept, server, intake, plan, idempotency_key)
    return await wait_for(server, caller, job_id, wait, request)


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
    job = await start_job(request, server, caller, submitting.plan_imputation, idempotency_key, wait)
    response.headers["Location"] = f"{API}/jobs/{job.id}"
    return job


@router.post("/jobs/example", status_code=202)
async def submit_example(
    request: Request, server: Server, caller: SignedIn, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> schemas.Job:
    """Impute the example that ships with genofill."""
    return await start_job(request, server, caller, submitting.plan_example, idempotency_key, wait, has_form=False)


@router.post("/jobs/check", status_code=204, openapi_extra=documented_form(ImputeOptions, NAME_TEXT))
async def check_job(request: Request, server: Server, caller: SignedIn) -> None:
    """Refuse a job's options, or its panel, before a long upload. It starts nothing."""
    await run_in_threadpool(
        submitting.check, server.store, caller, await read_fields(request), submitting.read_imputation
    )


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
        new_id = await run_in_threadpool(submitting.accept, server, intake, submitting.plan_rerun, idempotency_key)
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
    return await start_job(request, server, caller, submitting.plan_training, idempotency_key, wait)


@router.post(
    "/admin/training/check",
    status_code=204,
    tags=["admin"],
    openapi_extra=documented_form(TrainOptions, NAME_TEXT | SHARE_TEXT),
)
async def check_training(request: Request, server: Server, caller: SignedIn) -> None:
    """Refuse a training's options before a long upload. It starts nothing."""
    await run_in_threadpool(
        submitting.check, server.store, caller, await read_fields(request), submitting.read_training
    )
