"""The Celery app, whose queues hold one message for each task that could start.

A queue keeps its order, and fairness can't, so the database picks the task when a worker takes the message. Any
message therefore serves for any task of its queue, and one that is lost or repeated is put right by counting.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import kombu
import structlog
from celery import Celery

from jobs_store import tasks
from jobs_store.settings import Settings
from jobs_store.store import Store
from jobs_store.vocabulary import Queue

RUN_TASK = "genofill.run_task"
ENDED_JOBS = "ended"  # a queue of ids, for the API's requests that wait
TIMEOUT_SECONDS = 2

log = structlog.get_logger()


def celery_app(settings: Settings) -> Any:
    app = Celery("genofill", set_as_current=False)
    app.conf.update(
        broker_url=settings.broker_url or "filesystem://localhost",
        broker_transport=None if settings.broker_url else "worker.file_transport:Transport",
        broker_transport_options={
            **dict.fromkeys(("data_folder_in", "control_folder"), str(settings.data_dir / "queue")),
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "socket_timeout": TIMEOUT_SECONDS,
            # Acknowledge in memory. If Redis is down at that moment, kombu never frees the prefetch slot otherwise.
            "ack_emulation": False,
            "max_retries": 0,  # a publisher gives up at once; a worker reconnects by the settings below
        },
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        task_acks_late=True,  # with a prefetch of 1, a busy worker leaves messages to idle ones
        worker_prefetch_multiplier=1,
        task_ignore_result=True,
        worker_redirect_stdouts=False,
    )
    return app


@contextmanager
def if_reachable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the database has the task already, and a later sweep sends its message
        log.warning("broker unreachable", error=type(error).__name__)


class Broker:
    def __init__(self, store: Store) -> None:
        self.store, self.celery = store, celery_app(store.settings)

    def announce(self, ready: Sequence[Queue]) -> None:
        """Send a message for each task that has just become ready."""
        with if_reachable(), self.celery.producer_or_acquire() as producer:
            for queue in ready:
                _send_task(producer, queue)
        if Queue.GPU in ready:  # the cpu workers may have to stand in
            self.recount()

    def announce_end(self, job_id: str) -> None:
        with if_reachable(), self.celery.producer_or_acquire() as producer:
            producer.publish(job_id, routing_key=ENDED_JOBS)

    def recount(self) -> bool:
        """Add or drop messages until each queue's length is true. Return whether the broker took them."""
        with self.store.read() as db:
            counts = tasks.count_startable(db).items()
        with if_reachable(), self.celery.producer_or_acquire() as producer:
            lacking = {queue: n - producer.channel.queue_declare(queue.value).message_count for queue, n in counts}
            for queue, n in lacking.items():
                for _ in range(n):
                    _send_task(producer, queue)
                for _ in range(-n):
                    producer.channel.basic_get(queue.value, no_ack=True)
            return min(lacking.values()) >= 0 or self.recount()  # a dropped one may have been sent since the count
        return False

    def sweep(self) -> bool:
        """Take back the tasks of silent workers, and `recount`."""
        with self.store.write(lock=tasks.CLAIMS, durable=False) as db:
            tasks.reap(db)
        return self.recount()


def _send_task(producer: Any, queue: Queue) -> None:
    """Celery's message protocol 2. `send_task` costs thrice as much, and would make one job another's parent."""
    producer.publish([[], {}, None], routing_key=queue.value, headers={"task": RUN_TASK, "id": kombu.uuid()})
