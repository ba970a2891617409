import json
import logging
from datetime import UTC, datetime

from app.settings import Settings


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat()
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(entry | ({"error": self.formatException(record.exc_info)} if record.exc_info else {}))


def configure(settings: Settings) -> None:
    """Our own news, and only the libraries' warnings."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    if settings.log_format == "json":
        logging.getLogger().handlers[0].setFormatter(_Json())
    for name in ("app", "worker"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    for name in ("apprise", "urllib3"):  # they quote addresses, which hold secrets
        logging.getLogger(name).setLevel(logging.CRITICAL)
