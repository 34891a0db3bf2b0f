"""Where the server's address and the token come from."""

import json
import os
import stat
import tempfile
from pathlib import Path

import click

from genofill_client.errors import UsageError


def settings_folder() -> Path:
    return Path(click.get_app_dir("genofill"))


def login_file() -> Path:
    return settings_folder() / "client.json"


def find_login(url: str | None, token: str | None) -> tuple[str, str]:
    """Arguments come first, then the environment, then the saved login, whose token goes only to its own server."""
    url = (url or os.environ.get("GENOFILL_URL", "")).strip().rstrip("/")
    token = (token or os.environ.get("GENOFILL_TOKEN", "")).strip()
    if not (url and token) and login_file().exists():
        saved_url, saved_token = _read_login(login_file())
        url = url or saved_url
        if url == saved_url:
            token = token or saved_token
    if not (url and token):
        raise UsageError(
            f"There is no {f'token for {url}' if url else 'server address'}. "
            "Run `genofill-client login URL`, or set GENOFILL_URL and GENOFILL_TOKEN."
        )
    if not url.startswith(("http://", "https://")):
        raise UsageError(f"The server's address must start with http:// or https://, and {url} does not.")
    if not (token.isascii() and token.isprintable()):
        raise UsageError("The token holds a character that no token has. Copy it again.")
    return url, token


def save_login(url: str, token: str) -> Path:
    path = login_file()
    write_private(path, json.dumps({"url": url, "token": token}))
    return path


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # made with mode 600
        draft.write(text)
    Path(draft.name).replace(path)


def _read_login(path: Path) -> tuple[str, str]:
    if os.name == "posix" and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise UsageError(f"{path} holds a token and is open to other users. Run `chmod 600 {path}`.")
    try:
        saved = json.loads(path.read_bytes())
        return saved["url"].rstrip("/"), saved["token"]
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged. Run `genofill-client login URL` again.") from None
