"""Requests that the store refuses. Each message is for the user."""

from genofill_core.errors import InputError


class NotFound(InputError):
    """Also raised for what exists but belongs to someone else."""


class Conflict(InputError):
    pass


class TooLarge(InputError):
    pass


class DiskLow(InputError):
    def __init__(self) -> None:
        super().__init__("The server is short of disk space. Delete jobs that you no longer need, or tell an admin.")


class TooManyAttempts(InputError):
    pass
