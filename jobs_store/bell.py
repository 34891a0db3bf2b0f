"""A named pipe that cuts another process's wait short.

It is only a hint: it reaches one listener, on the same machine, so every listener also polls.
"""

import os
from contextlib import suppress
from pathlib import Path


class Bell:
    def __init__(self, path: Path) -> None:
        self._path = path

    def ring(self, word: str = "") -> None:
        with suppress(OSError):  # nobody listens
            descriptor = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(descriptor, f"{word}\n".encode())
            finally:
                os.close(descriptor)

    def listen(self) -> int:
        """Return a descriptor that becomes readable at each ring. The caller closes it."""
        with suppress(FileExistsError):
            os.mkfifo(self._path, 0o600)
        # Holding the writing end too keeps the pipe from signalling its end between rings.
        return os.open(self._path, os.O_RDWR | os.O_NONBLOCK)


def heard(descriptor: int) -> list[str]:
    try:
        return os.read(descriptor, 65536).decode().split()
    except BlockingIOError:  # another listener was quicker
        return []
