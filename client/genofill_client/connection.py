"""Requests to the server, tried again while a fault may pass."""

import logging
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from genofill_client.errors import AuthenticationError, RequestRefused, ServerUnavailable, UsageError
from genofill_client.records import Progress, Watcher

Answer = TypeVar("Answer")

PASSING_STATUSES = {408, 423, 429, 502, 503, 504}
FIRST_CONTACT_PATIENCE = 5  # a server that has never answered is probably a wrong address
LONGEST_PAUSE = 10

log = logging.getLogger("genofill_client")


class PassingFault(Exception):
    pass


class Connection:
    def __init__(self, url: str, token: str, patience: float, watcher: Watcher) -> None:
        self.url, self.token, self.patience, self.watcher = url, token, patience, watcher
        self._has_answered = False
        try:
            self.http = httpx.Client(
                base_url=f"{url}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx.Timeout(120, connect=10),
                event_hooks={"response": [self._check]},
            )
        except httpx.InvalidURL as error:
            raise UsageError(f"{url} is not a valid address ({error}).") from None

    def json(self, method: str, path: str, **arguments: Any) -> Any:
        """Only for requests that are safe to repeat."""
        response = self.retrying(lambda: self.http.request(method, path, **arguments))
        return response.json() if response.content else None

    def retrying(self, attempt: Callable[[], Answer]) -> Answer:
        pause, first_fault = 0.1, None
        while True:
            try:
                return attempt()
            except (httpx.TransportError, PassingFault) as fault:
                is_first, first_fault = first_fault is None, first_fault or time.monotonic()
                patience = self.patience if self._has_answered else min(self.patience, FIRST_CONTACT_PATIENCE)
                if time.monotonic() - first_fault >= patience:
                    raise ServerUnavailable(
                        f"{self.url} is not answering ({fault}). Check the address, and that the server is running."
                    ) from fault
                if is_first:
                    log.warning("Trying %s again for up to %g s: %s", self.url, patience, fault)
                self.watcher(Progress("Waiting for the server"))
                time.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, LONGEST_PAUSE)

    def _check(self, response: httpx.Response) -> None:
        self._has_answered = True
        if response.is_success:
            return
        status = response.status_code
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):  # a proxy's own page, or the answer to HEAD
            detail = f"{response.url} answered {status} {response.reason_phrase}."
        if status in PASSING_STATUSES:
            raise PassingFault(detail)
        if status == 401:
            raise AuthenticationError(f"{self.url} refused the token. Make a new one on its Account page.")
        if response.has_redirect_location:
            detail = f"{self.url} redirects to {response.headers['Location']}. Use the server's final address."
        raise RequestRefused(detail, status)
