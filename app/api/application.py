"""Puts the routes, the gate and the pages together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import web
from app.api.context import API, Context
from app.api.gate import Gate
from app.api.method_override import MethodOverride
from app.api.observer import Observer
from app.api.problems import DOCUMENTED, handle_errors
from app.api.routes import account, admin, catalogue, health, jobs, panels, results, submissions, uploads
from app.api.watcher import Watcher
from jobs_store.housekeeping import keep_house, repeating
from jobs_store.store import Store
from worker.broker import Broker

MAX_JSON_BYTES = 1 << 18


def create_app(store: Store) -> FastAPI:
    app = FastAPIOffline(  # serves the OpenAPI page's scripts itself
        title="genofill",
        summary="Genotype imputation for a whole lab",
        version=version("genofill"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=_lifespan,
    )
    broker = Broker(store)
    app.state.context = Context(store, broker, Watcher(broker))
    handle_errors(app)
    app.add_middleware(Gate, store=store)
    app.add_middleware(Observer)
    app.add_middleware(MethodOverride)
    # The limit is not the app's, where it would replace the gate's 401 for a large upload with a 413.
    for module in (submissions, jobs, results, uploads, panels, catalogue, account, admin):
        app.include_router(module.router, prefix=API, responses=DOCUMENTED, max_body_size=MAX_JSON_BYTES)
    app.include_router(health.router)
    web.mount(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    with (
        repeating(partial(keep_house, context.store), context.store.settings.housekeeping_seconds),
        repeating(context.broker.sweep, context.store.settings.sweep_seconds),  # for when no worker is alive
        context.watcher.listening(),
    ):
        yield
