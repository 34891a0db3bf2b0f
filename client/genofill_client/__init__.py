"""Impute genotypes on a genofill server."""

from genofill_client.client import Client
from genofill_client.errors import (
    AuthenticationError,
    ChecksumError,
    GenofillError,
    JobCancelled,
    JobFailed,
    RequestRefused,
    ServerUnavailable,
    UsageError,
)
from genofill_client.records import Job, Options, Panel, Progress, Result, ResultFile

__all__ = [
    "AuthenticationError",
    "ChecksumError",
    "Client",
    "GenofillError",
    "Job",
    "JobCancelled",
    "JobFailed",
    "Options",
    "Panel",
    "Progress",
    "RequestRefused",
    "Result",
    "ResultFile",
    "ServerUnavailable",
    "UsageError",
]
