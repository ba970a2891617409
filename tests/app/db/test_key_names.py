from alembic import command
from sqlalchemy import insert, select

from app.db import Database
from app.db.migrate import config, migrate
from app.db.tables.access import Key
from app.settings import Settings


def test_an_upgrade_gives_keys_that_share_a_name_their_own_and_frees_the_old_reserve(tmp_path):
    database = Database(Settings(data_dir=tmp_path, database_url=None))
    (old_reserve := tmp_path / "stethos.ballast").touch()
    keys = [("shift", "api", None), ("shift", "api", None), ("Ada", "api", None), ("shift", "session", 2)]
    with database.engine.begin() as connection:
        command.upgrade(config(connection), "0007")
        for number, (name, purpose, parent_id) in enumerate([*keys, ("Ada", "session", 3)]):
            key = insert(Key).values(name=name, hash=str(number), role="viewer", purpose=purpose, parent_id=parent_id)
            connection.execute(key)
    migrate(database)
    with database.read() as db:
        names = db.scalars(select(Key.name).order_by(Key.id)).all()
    assert names == ["shift (key 1)", "shift (key 2)", "Ada", "shift (key 2)", "Ada"]
    assert not old_reserve.exists()
