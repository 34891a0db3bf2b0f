"""The web app. Its pages hold no data: their scripts call the same API as every other client."""

from app.web.routes import PUBLIC_PATHS, mount

__all__ = ["PUBLIC_PATHS", "mount"]
