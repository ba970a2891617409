"""Where a client finds its server, its key and its own folder: the `STETHOS_*` environment variables."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from platformdirs import user_data_path

from gateway.errors import Refusal


class Access(Protocol):
    """The server's own settings say this too."""

    data_dir: Path
    url: str | None
    key: str | None


@dataclass
class ClientSettings:
    data_dir: Path
    url: str | None = None
    key: str | None = field(default=None, repr=False)

    @classmethod
    def load(cls) -> "ClientSettings":
        def variable(name: str) -> str | None:
            return os.environ.get(f"STETHOS_{name}", "").strip() or None

        key = variable("KEY") or variable("ADMIN_KEY")
        if key and not re.fullmatch(r"[!-~]+", key):  # what an HTTP header can carry
            raise Refusal("The key holds a space or a letter that no key has. Copy it into STETHOS_KEY again.")
        folder = Path(variable("DATA_DIR") or user_data_path("stethos"))
        return cls(folder.expanduser().absolute(), variable("URL"), key)


def left_by_server(data_dir: Path, name: str) -> str | None:
    """A server on this machine leaves its `url` and its `admin.key` in the data folder."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return (data_dir / name).read_text().strip()
    return None


def private_folder(data_dir: Path, name: str = "") -> Path:
    """The data folder, or one inside it. Only its owner may look in."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot use {data_dir} ({error.strerror}). Set STETHOS_DATA_DIR to a writable folder.") from None
    return data_dir / name
