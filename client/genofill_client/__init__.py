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
from genofill_client.records import Answer, Job, OpenUpload, Options, Panel, Progress, Question, Result, ResultFile

__all__ = [
    "Answer",
    "AuthenticationError",
    "ChecksumError",
    "Client",
    "GenofillError",
    "Job",
    "JobCancelled",
    "JobFailed",
    "OpenUpload",
    "Options",
    "Panel",
    "Progress",
    "Question",
    "RequestRefused",
    "Result",
    "ResultFile",
    "ServerUnavailable",
    "UsageError",
]
