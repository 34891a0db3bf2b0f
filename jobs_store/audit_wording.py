"""The audit log's entries as sentences. What is stored stays terse, for programs."""

import json
import re
from typing import Any

from jobs_store.settings import GB
from jobs_store.tables import Record

# A target is a subject, and then perhaps a space or a slash and some detail.
_SENTENCES = {
    "session.start": "Signed in",
    "session.end": "Signed out",
    "session.refuse": "Failed to sign in",
    "password.set": "Set a password",
    "token.create": "Made {token}",
    "token.revoke": "Revoked {token}",
    "user.create": "Added the user {subject} {role}",
    "user.invite": "Made a password link for {subject}",
    "user.change": "Changed the user {subject}: {changes}",
    "policy.change": "Changed the defaults for everyone: {changes}",
    "job.submit": "Submitted the job {job}",
    "job.cancel": "Cancelled the job {job}",
    "job.delete": "Deleted the job {job}",
    "job.download": "Downloaded {detail} of the job {job}",
    "panel.train": "Started the training {job}",
    "panel.install": "Started to install {job} from the catalogue",
    "panel.import": "Imported the panel {subject}",
    "panel.export": "Exported the panel {subject} {models}",
    "panel.restrict": "Shared the panel {subject} with {members}",
    "panel.delete": "Deleted the panel {subject}",
    "model.retire": "Retired the model {detail}",
    "model.restore": "Restored the model {detail}",
}


def actions_saying(word: str) -> list[str]:
    return [action for action, text in _SENTENCES.items() if word.lower() in re.sub(r"{\w+}", "", text).lower()]


def describe(entry: Record) -> str:
    subject, detail = ("", entry.target) if entry.target.startswith("{") else _split(entry.target)
    data = json.loads(detail) if detail.startswith(("{", "[")) else None
    name = entry.label and f"“{entry.label}”"
    parts = {
        "subject": subject,
        "detail": detail or "all the files",
        "job": name or subject,
        "token": _token(entry.action, subject, name),
        "role": detail and f"as {detail}",
        "models": detail and f"with the models {detail}",
        "members": "everyone" if data is None else ", ".join(data) or "admins only",
        "changes": ", ".join(map(_change, data.items())) or "nothing" if isinstance(data, dict) else f"role {detail}",
    }
    return _SENTENCES.get(entry.action, f"{entry.action} {{subject}}").format_map(parts).strip()


def _split(target: str) -> tuple[str, str]:
    subject, *rest = re.split("[ /]", target, maxsplit=1)
    return subject, "".join(rest)


def _token(action: str, subject: str, name: str | None) -> str:
    """The subject is a token's number, or else a user."""
    if subject.isdecimal():
        return f"the token {name or subject}"
    return f"a token for {subject}" if action == "token.create" else f"all the tokens of {subject}"


def _change(change: tuple[str, Any]) -> str:
    match change:
        case "disabled", disabled:
            return "disabled" if disabled else "enabled"
        case "max_running_jobs", jobs:
            return f"{'the default number of' if jobs is None else jobs} jobs at once"
        case "max_storage_bytes", size:
            return "the default storage" if size is None else f"{size / GB:g} GB of storage"
        case "retention_days", days:
            return "jobs kept until they are deleted" if days is None else f"jobs kept for {days:g} days"
    return " ".join(map(str, change))
