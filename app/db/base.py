"""What every table shares."""

from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    TypeDecorator,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def now() -> datetime:
    return datetime.now(UTC)


def instant(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970, UTC. SQLite would drop a zone, and integers bucket alike in both databases."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MICROSECOND


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        datetime: Instant,
        Literal: String,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON,
    }

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=now)


def owner(column: str, index: bool = True) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), index=index)


def sparse(name: str, condition: str, *columns: str | Mapped[Any]) -> Index:
    """An index of the few rows that meet a condition."""
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


def table(*constraints: Any) -> tuple[Any, ...]:
    """Table arguments. Ids are never used twice, so cursors and caches can rely on them."""
    return (*constraints, {"sqlite_autoincrement": True})
