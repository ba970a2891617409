"""Draft the next migration from the tables: `python -m migrations "Add alarms"`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command

from app.db import Database
from app.db.migrate import config, migrate
from app.settings import Settings

with TemporaryDirectory() as folder:
    database = Database(Settings(data_dir=Path(folder), database_url=None))
    migrate(database)
    number = len(list(Path(__file__).with_name("versions").glob("*.py"))) + 1
    with database.engine.begin() as connection:
        command.revision(config(connection), sys.argv[1], autogenerate=True, rev_id=f"{number:04d}")
