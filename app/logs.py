import logging

from app.settings import Settings


def configure(settings: Settings) -> None:
    """Our own news, and only the libraries' warnings."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for name in ("app", "worker"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
