"""Makes a job of what a request has brought."""

import json
import shutil
from collections.abc import Callable, Mapping
from typing import Any

import structlog
from fastapi import HTTPException
from sqlalchemy import Connection

from app.api.context import Caller, Context
from app.api.forms import Form, FormFile
from app.api.intake import GENOTYPES, MAPS, Intake, take_options
from genofill import example
from genofill.catalogue.plan import plan_of
from genofill.catalogue.spec import InstallOptions
from genofill.spec import SELF_PANEL, ImputeOptions
from genofill.training.spec import TrainOptions
from genofill_core.errors import InputError
from genofill_core.genome.regions import parse_region
from genofill_core.models.registry import WANT_GPU
from jobs_store import job_queries, jobs, panel_access
from jobs_store.errors import NotFound
from jobs_store.store import Store
from jobs_store.vocabulary import JobKind, Queue

MAX_NAME = 200

log = structlog.get_logger()

Plan = dict[str, Any]  # the fields of a `jobs.Submission` that depend on its kind
Planner = Callable[[Connection, Intake], Plan]
OptionReader = Callable[[Store, Connection, Caller, Form, Mapping[str, Any]], Plan]


def check(store: Store, caller: Caller, form: Form, read: OptionReader) -> None:
    form.take_one("name")
    with store.read() as db:
        read(store, db, caller, form, {})


def accept(server: Context, intake: Intake, plan: Planner, key: str | None) -> str:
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


def read_imputation(store: Store, db: Connection, caller: Caller, form: Form, defaults: Mapping[str, Any]) -> Plan:
    options = take_options(form, ImputeOptions, defaults)
    if options.region:
        parse_region(options.region)
    visible = [panel.name for panel in panel_access.offered(store, db, caller.user_id)]
    if options.panel not in (SELF_PANEL, *visible):
        choices = ", ".join([*visible, f"'{SELF_PANEL}'"])
        raise InputError(f"There is no panel named {options.panel[:64]!r} that you can use. Choose from: {choices}.")
    return {"kind": JobKind.IMPUTE, "options": options.model_dump(), "visible_panels": visible}


def read_training(store: Store, db: Connection, caller: Caller, form: Form, defaults: Mapping[str, Any]) -> Plan:
    share_with = take_share_with(db, form)
    options = take_options(form, TrainOptions, defaults)
    if options.region:
        parse_region(options.region)
    queue = Queue.CPU if options.architecture and options.architecture not in WANT_GPU else Queue.GPU
    plan = {"kind": JobKind.TRAIN, "options": options.model_dump(), "visible_panels": None, "queue": queue}
    return plan | {"share_with": share_with}


def plan_imputation(db: Connection, intake: Intake, defaults: Mapping[str, Any] | None = None) -> Plan:
    intake.gather(db, GENOTYPES)
    plan = read_imputation(intake.store, db, intake.caller, intake.form, defaults or {})
    if not intake.inputs:
        raise InputError("The request holds no file. With curl, add -F files=@FILE.")
    return plan


def plan_training(db: Connection, intake: Intake, defaults: Mapping[str, Any] | None = None) -> Plan:
    intake.gather(db, GENOTYPES, MAPS)
    return read_training(intake.store, db, intake.caller, intake.form, defaults or {})


def plan_install(db: Connection, intake: Intake, defaults: Mapping[str, Any] | None = None) -> Plan:
    intake.gather(db)
    options = take_options(intake.form, InstallOptions, defaults or {})
    plan_of(options, intake.store.files.panels)
    return {"kind": JobKind.TRAIN, "options": options.model_dump(), "visible_panels": None}


def plan_example(db: Connection, intake: Intake) -> Plan:
    panel = example.install_example(intake.store.files.panels)
    shutil.copyfile(example.EXAMPLE_UPLOAD, intake.path(0))
    intake.form.files.append(FormFile("files", example.EXAMPLE_UPLOAD.name, intake.path(0).stat().st_size))
    return plan_imputation(db, intake, {"panel": panel.name})


def plan_rerun(db: Connection, intake: Intake) -> Plan:
    fields = intake.form.fields
    earlier = job_queries.get(db, fields["inputs_from"][0], intake.caller.user_id)
    changed = earlier.options | json.loads(fields.pop("changes")[0])
    options = {name: value for name, value in changed.items() if value is not None and name != "name"}
    if earlier.kind == JobKind.IMPUTE:
        return plan_imputation(db, intake, options)
    if not intake.caller.is_admin:
        raise HTTPException(403, "Only an admin can train.")
    if "catalogue" in earlier.options:
        return plan_install(db, intake, options)
    return plan_training(db, intake, options) | {"share_with": earlier.share_with}


def take_share_with(db: Connection, form: Form) -> str | None:
    """A mistyped name is refused now, and not when the work is done."""
    text = form.take_one("share_with")
    try:
        panel_access.parse_members(db, text or "")
    except NotFound as error:
        raise InputError(str(error)) from None
    return text
