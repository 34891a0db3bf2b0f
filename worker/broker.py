"""The Celery app. The database is the truth, so a message only wakes a worker, and may be lost or repeated."""

from typing import Any

import structlog
from celery import Celery

from jobs_store.store import Store
from jobs_store.vocabulary import Queue

WAKE = "genofill.wake"
BROKER_TIMEOUT_SECONDS = 2

log = structlog.get_logger()


def celery_app(store: Store) -> Any:
    app = Celery("genofill", set_as_current=False)
    app.conf.update(
        task_acks_late=True,  # with a prefetch of 1, a busy worker leaves messages to idle ones
        worker_prefetch_multiplier=1,
        task_ignore_result=True,
        task_default_queue=Queue.CPU.value,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
    )
    if store.settings.broker_url:
        app.conf.broker_url = store.settings.broker_url
        app.conf.broker_transport_options = {
            "socket_connect_timeout": BROKER_TIMEOUT_SECONDS,
            "socket_timeout": BROKER_TIMEOUT_SECONDS,
            # Acknowledge in memory. If Redis is down at that moment, kombu never frees the prefetch slot otherwise.
            "ack_emulation": False,
            "max_retries": 0,  # a publisher gives up at once; a worker reconnects by the settings above
        }
    else:
        folder = str(store.files.queue)
        app.conf.broker_url = "filesystem://localhost"
        app.conf.broker_transport = "worker.file_transport:Transport"
        app.conf.broker_transport_options = dict.fromkeys(
            ("data_folder_in", "data_folder_out", "control_folder"), folder
        )
    return app


def wake(app: Any, queue: Queue, job_id: str) -> None:
    """Never raises: the job is already committed, and idle workers look for work by themselves."""
    try:
        app.send_task(WAKE, args=[job_id], queue=queue.value)
    except Exception as error:
        log.warning("broker unreachable", job_id=job_id, error=type(error).__name__)
