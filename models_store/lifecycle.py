"""How a panel comes into being and goes. A name can be used again, so each panel also has an id of its own."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from genofill_core.errors import InputError
from models_store.files import draft_folder, replace_file
from models_store.panels import ID_FILE, Panel, find_panel, panel_lock

LOCK_WAIT_SECONDS = 3  # a training that has just been cancelled needs a moment to let go


class PanelBusy(InputError):
    pass


def panel_id(panels_dir: Path, name: str) -> str | None:
    """Return the id of the panel with this name, or the id that is reserved for the next one."""
    with suppress(OSError):
        return (panels_dir / name / ID_FILE).read_text()
    with suppress(InputError, OSError):
        if panel := find_panel(panels_dir, name):  # the first version of genofill gave no ids
            return panel.manifest.created.isoformat()
        return _reservation(panels_dir, name).read_text()
    return None


def reserve_id(panels_dir: Path, name: str) -> str:
    """Like `panel_id`, but a name that has no id gets one, so that a panel can be shared before it exists."""
    if (id_ := panel_id(panels_dir, name)) is None:
        id_ = secrets.token_hex(16)
        replace_file(_reservation(panels_dir, name), id_.encode())
    return id_


def give_id(panels_dir: Path, name: str, folder: Path) -> None:
    """Call it with the panel's lock, before the first manifest appears in `folder`, which is or becomes the panel."""
    try:
        _reservation(panels_dir, name).replace(folder / ID_FILE)
    except FileNotFoundError:
        replace_file(folder / ID_FILE, secrets.token_hex(16).encode())


def _reservation(panels_dir: Path, name: str) -> Path:
    return panels_dir / ".reserved" / name


def has_models(folder: Path) -> bool:
    """A panel is unfinished until its first model is stored."""
    return any(folder.glob("models/*/*"))


@contextmanager
def in_training(panel: Panel) -> Iterator[None]:
    """Keep the panel from being deleted or replaced. Any number of runs can hold this."""
    path = _training_lock(panel.path.parent, panel.name)
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def _training_lock(panels_dir: Path, name: str) -> Path:
    return panels_dir / ".locks" / f".training-{name}"


@contextmanager
def deleting(panels_dir: Path, name: str) -> Iterator[None]:
    """Keep trainings out while the block runs, and delete the panel unless the block raises."""
    try:
        with (
            panel_lock(panels_dir, name).acquire(LOCK_WAIT_SECONDS),
            FileLock(_training_lock(panels_dir, name), LOCK_WAIT_SECONDS),
        ):
            yield
            _remove(panels_dir / name)
            _reservation(panels_dir, name).unlink(missing_ok=True)
    except Timeout:
        raise PanelBusy(f"Panel {name} is being trained or imported. Wait for that to end, or stop it.") from None


def discard_unfinished(panels_dir: Path, name: str) -> bool:
    """Free a name that an interrupted first training holds, and say if it did. The caller has the panel's lock."""
    with suppress(Timeout), FileLock(_training_lock(panels_dir, name), LOCK_WAIT_SECONDS):
        if (panels_dir / name).exists() and not has_models(panels_dir / name):
            _remove(panels_dir / name)
            return True
    return False


def _remove(folder: Path) -> None:
    """The rename makes it vanish at once, so that no reader and no crash meets half a panel."""
    with draft_folder(folder.parent) as draft:
        folder.rename(draft / folder.name)
