"""PostgreSQL's lock for writers. It lasts as long as its holder's connection, so a silent holder must be cut off."""

from datetime import timedelta

from sqlalchemy import URL, Connection, Engine, create_engine, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

_LOCK = 0x57E7405
_SILENCE = 10  # seconds for which a writer may leave the server waiting
_LOCK_NOT_AVAILABLE = "55P03"
# A server whose host has vanished is noticed within half a minute, and not after the kernel's two hours.
_CONNECTION = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}

_TAKE = text(
    f"""SELECT set_config('lock_timeout', :timeout, true),
        set_config('idle_in_transaction_session_timeout', :silence, true), pg_advisory_xact_lock({_LOCK})"""
)
# A client that freezes in the middle of a statement or a batch does not count as idle.
_CUT_OFF = text(
    f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {_LOCK} AND granted AND datname = current_database()
        AND state = 'active' AND wait_event_type = 'Client' AND now() - state_change > :silence"""
)


def engine(url: URL) -> Engine:
    from app.db.watchdog import Connector  # psycopg is slow to load

    options = {name: value for name, value in _CONNECTION.items() if name not in url.query}
    engine = create_engine(url, connect_args=options, pool_pre_ping=True, pool_timeout=10)
    event.listen(engine, "do_connect", Connector().connect)
    event.listen(engine, "handle_error", _as_outage)
    return engine


def take_turn(connection: Connection, timeout: float, lasting: bool) -> None:
    """Until the transaction ends."""
    try:
        connection.execute(_TAKE, {"timeout": f"{timeout}s", "silence": f"{0 if lasting else _SILENCE}s"})
    except OperationalError as error:
        if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            with connection.engine.connect() as other:
                other.execute(_CUT_OFF, {"silence": timedelta(seconds=_SILENCE)})
        raise


def _as_outage(context: ExceptionContext) -> OperationalError | None:
    """The driver calls it an internal error when the server has cut this client off."""
    if context.is_disconnect and not context.is_pre_ping:
        return OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None
