"""Query parameters that narrow a list."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.api.fields import Name, Paging
from app.db import lookup
from app.db.tables.plant import Section


class BySection(Paging):
    machine: Name | None = None
    section: Name | None = None

    def of(self, db: Session, table: Any) -> Select[Any]:
        """A table's rows for the chosen sections. An unknown name is an error, not an empty list."""
        query, sections = select(table), select(Section.id)
        if self.machine and self.section:
            return query.where(table.section_id == lookup.section(db, self.machine, self.section).id)
        if self.machine:
            return query.where(table.section_id.in_(sections.filter_by(machine=lookup.machine(db, self.machine))))
        if self.section:
            return query.where(table.section_id.in_(sections.filter_by(name=self.section)))
        return query


class ByType(Paging):
    machine_type: Name | None = None

    def of(self, db: Session, table: Any) -> Select[Any]:
        if self.machine_type:
            return select(table).where(table.type_id == lookup.machine_type(db, self.machine_type).id)
        return select(table)
