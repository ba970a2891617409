from alembic import command
from sqlalchemy import MetaData, insert, select

from app.db import Database
from app.db.migrate import config
from app.settings import Settings


def test_the_migration_finds_each_sections_key_and_converts_the_first_releases_data(tmp_path):
    manifest = {
        "format": 1,
        "recipe": "fusion",
        "settings": {"network_weight": 60.0, "without": ["peaks"]},
        "extractor": {"classes": ["P/fitted", "P/old name", "P/gone"], "intake": {"frontends": [{"mels": 128}]}},
        "sections": {"P/fitted": "a fit", "P/gone": "another"},
        "skipped": {"P/renamed": "too few"},
    }
    rows = {
        "machine_types": [{"name": "pump"}],
        "machines": [{"name": "P"}],
        "sections": [{"id": 1, "name": "fitted", "baseline": 3}, {"id": 2, "name": "renamed", "baseline": 2}],
        "former_names": [{"machine": "P", "section": "old name", "section_id": 2}],
        "models": [
            {
                "manifest": manifest,
                "section_keys": {"1.2": "P/fitted", "9.1": "P/gone"},
                "borrowed": {"4.1": [7, "F/0"]},
            }
        ],
        "trainings": [{"trial": True, "figures": {"pump": 0.7, "fan": {"figure": 0.6, "recall": 1}}}],
    }
    samples = {int: 1, float: 0.5, bool: True, str: ""}
    with Database(Settings(data_dir=tmp_path, database_url=None)).engine.begin() as connection:
        command.upgrade(config(connection), "0006")
        (schema := MetaData()).reflect(connection)
        for name, values in rows.items():
            table = schema.tables[name]
            required = {c.name: samples.get(c.type.python_type, {}) for c in table.columns if not c.nullable}
            connection.execute(insert(table), [required | row for row in values])
        command.upgrade(config(connection), "0007")
        converted, borrowed = connection.execute(select(schema.tables["models"].c["manifest", "borrowed"])).one()
        figures = connection.scalar(select(schema.tables["trainings"].c.figures))
    assert converted["sections"] == {"1.2": "a fit", "P/gone": "another"}
    assert converted["skipped"] == {"2.2": "too few"}
    assert converted["extractor"]["classes"] == ["1.2", "2.2", "P/gone"]
    assert converted["settings"] == {"network_weight": 2, "without": ["peaks", "impact_classifier"]}
    assert borrowed == {"4.1": 7}
    assert figures == {"pump": {"figure": 0.7}, "fan": {"figure": 0.6, "recall": 1}}
