"""Puts the routes, the gate and the pages together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import structlog
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool

from app import web
from app.api.context import API, Context
from app.api.gate import Gate
from app.api.method_override import MethodOverride
from app.api.observer import Observer
from app.api.problems import DOCUMENTED, handle_errors
from app.api.routes import account, admin, health, jobs, panels, results, submissions, uploads
from app.api.watcher import Watcher
from jobs_store.housekeeping import keep_house
from jobs_store.store import Store
from jobs_store.vocabulary import Queue
from worker.broker import celery_app, wake

MAX_JSON_BYTES = 1 << 18

log = structlog.get_logger()


def create_app(store: Store) -> FastAPI:
    app = FastAPIOffline(  # serves the OpenAPI page's scripts itself
        title="genofill",
        summary="Genotype imputation for a whole lab",
        version=version("genofill"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=_lifespan,
    )
    app.state.context = Context(store, celery_app(store), Watcher(store.job_ended))
    handle_errors(app)
    app.add_middleware(Gate, store=store)
    app.add_middleware(Observer)
    app.add_middleware(MethodOverride)
    # The limit is not the app's, where it would turn the gate's 401 for a large upload into a 413.
    for module in (submissions, jobs, results, uploads, panels, account, admin):
        app.include_router(module.router, prefix=API, responses=DOCUMENTED, max_body_size=MAX_JSON_BYTES)
    app.include_router(health.router)
    web.mount(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    await run_in_threadpool(wake, context.celery, Queue.CPU, "")  # connects, so that the first job need not
    housekeeper = asyncio.create_task(_keep_house(context.store))
    with context.watcher.listening():
        yield
    housekeeper.cancel()


async def _keep_house(store: Store) -> None:
    while True:
        try:
            await run_in_threadpool(keep_house, store)
        except Exception as error:
            log.warning("housekeeping failed", error=type(error).__name__)
        await asyncio.sleep(store.settings.housekeeping_seconds)
