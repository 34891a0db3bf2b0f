"""What can go wrong. Each kind has its own exit code."""

from genofill_client.records import Job


class GenofillError(Exception):
    exit_code: int


class JobFailed(GenofillError):
    exit_code = 1

    def __init__(self, message: str, job: Job) -> None:
        super().__init__(message)
        self.job = job


class UsageError(GenofillError):
    """The address, the token or a local path is missing or unfit."""

    exit_code = 2


class AuthenticationError(GenofillError):
    exit_code = 3


class RequestRefused(GenofillError):
    """Such as an unknown panel or job, or a full quota."""

    exit_code = 4

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ServerUnavailable(GenofillError):
    exit_code = 5


class ChecksumError(GenofillError):
    exit_code = 6


class JobCancelled(JobFailed):
    exit_code = 7
