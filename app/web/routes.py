"""Serves the pages and their static files."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from app.web.labels import LABELS
from genofill.catalogue.spec import InstallOptions
from genofill.report import THEME_FILE
from genofill.spec import ImputeOptions
from genofill.training.spec import TrainOptions
from jobs_store.vocabulary import JobState

PAGES = {
    "/": "new_job",
    "/jobs": "jobs",
    "/jobs/{job_id}": "job",
    "/panels": "panels",
    "/account": "account",
    "/admin": "queue",
    "/admin/users": "users",
    "/admin/training": "training",
    "/admin/catalogue": "catalogue",
    "/admin/audit": "audit",
    "/sign-in": "sign_in",
    "/join": "join",
}
PUBLIC_PATHS = frozenset({"/sign-in", "/join", "/static/{path:path}"})

# With Trusted Types required and no policy allowed, no script can make markup of a string.
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}

static_files = StaticFiles(directory=Path(__file__).with_name("static"))
templates = Jinja2Templates(Path(__file__).with_name("templates"))
templates.env.globals.update(
    labels={name: asdict(label) for name, label in LABELS.items()},
    states=list(JobState),
    impute_options=ImputeOptions.model_json_schema()["properties"],
    install_options=InstallOptions.model_json_schema()["properties"],
    train_options=TrainOptions.model_json_schema()["properties"],
)


def mount(app: FastAPI) -> None:
    for path, name in PAGES.items():
        app.add_api_route(path, _page(path, name), include_in_schema=False)
    app.add_api_route("/static/{path:path}", _static_file, include_in_schema=False)


def _page(path: str, name: str) -> Callable[[Request], Awaitable[Response]]:
    async def page(request: Request) -> Response:
        caller = request.state.caller
        if caller is None and path not in PUBLIC_PATHS:
            here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            back = "" if here == "/" else "?" + urlencode({"next": here})
            return RedirectResponse("/sign-in" + back, status_code=303)
        if path.startswith("/admin") and not caller.is_admin:
            return RedirectResponse("/", status_code=303)
        context = {"caller": None if path in PUBLIC_PATHS else caller, "page": name, "path": path}
        return templates.TemplateResponse(request, f"{name}.html", context, headers=PAGE_HEADERS)

    return page


async def _static_file(path: str, request: Request) -> Response:
    is_theme = path == THEME_FILE.name
    response = FileResponse(THEME_FILE) if is_theme else await static_files.get_response(path, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # so that an upgrade reaches every browser at once
    return response
