"""A command as another's child process: `python -m app.cli up`. It stops when its parent does."""

from app.cli import main
from app.infra.processes import stop_with_parent

if __name__ == "__main__":
    stop_with_parent()
    main()
