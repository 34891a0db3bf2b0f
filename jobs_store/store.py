"""Everything that a server process shares with the others."""

import os
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.exc import ArgumentError, OperationalError

from genofill_core.errors import InputError
from jobs_store.database import Database
from jobs_store.logs import configure_logs
from jobs_store.settings import Settings
from jobs_store.storage import Storage


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = Storage(settings)
        self.database = Database(settings)
        self.database.migrate()
        self.read, self.write = self.database.read, self.database.write


def open_store(data_dir: Path) -> Store:
    """Set this process up as a part of the server, with the settings of its environment."""
    os.umask(0o077)  # genotypes identify people, so no other account may read what we or our children write
    try:
        settings = Settings(data_dir=data_dir)
        configure_logs(settings)
        return Store(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"GENOFILL_{str(first['loc'][0]).upper()} won't do: {first['msg']}.") from None
    except ArgumentError:
        raise InputError("GENOFILL_DATABASE_URL should be like postgresql://USER:PASSWORD@HOST/NAME.") from None
    except OperationalError as error:
        raise InputError(f"Can't open the database: {error.orig}") from None
    except OSError as error:
        raise InputError(f"Can't use the data directory {data_dir}: {error.strerror}.") from None
