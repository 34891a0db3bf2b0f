"""The app for Celery's own tools: `celery -A worker.monitor inspect active`."""

from jobs_store.settings import Settings
from worker.broker import celery_app

app = celery_app(Settings())
