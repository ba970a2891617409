"""Settings, from `STETHOS_*` environment variables. None is required."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gateway.settings import private_folder
from models.errors import Refusal
from models.types import Device
from models.validation import message

Key = Annotated[str, Field(pattern=r"^[!-~]+$")]  # what an HTTP header can carry


def inherit_owner(path: Path) -> Path:
    """What root makes in the service's folders goes to their owner, who could not read it otherwise."""
    if os.geteuid() == 0 and (folder := path.parent.stat()).st_uid != 0:
        with suppress(PermissionError):  # a file server may make root a nobody
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
    return path


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STETHOS_", env_ignore_empty=True, str_strip_whitespace=True)

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = user_data_path("stethos")
    admin_key: Key | None = Field(None, repr=False)
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, repr=False)
    mqtt_url: str | None = Field(None, repr=False)
    public_url: str | None = None
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_admin_groups: str = ""
    oidc_operator_groups: str = ""
    oidc_viewer_groups: str = ""
    oidc_session_hours: float = Field(12, gt=0, le=720)
    silence_speech: bool = True
    device: Device = "auto"
    max_upload_mb: int = Field(1_024, ge=1)
    max_uploads: int = Field(64, ge=1)
    memory_mb: int = Field(1_024, ge=1)
    reserve_mb: int = Field(1_024, ge=0)
    log_format: Literal["text", "json"] = "text"
    lease_seconds: float = Field(60, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    url: str | None = None
    key: Key | None = Field(None, repr=False)

    @classmethod
    def load(cls) -> "Settings":
        try:
            return cls()
        except ValidationError as error:
            fault = error.errors()[0]
            raise Refusal(
                f"STETHOS_{str(fault['loc'][0]).upper()} is wrong: {message(fault)}. Correct or unset it."
            ) from None

    @property
    def key_file(self) -> Path:
        return self.data_dir / "admin.key"

    @property
    def url_file(self) -> Path:
        """Where a server leaves its address for clients on the same machine."""
        return self.data_dir / "url"

    def folder(self, name: str = "") -> Path:
        folder = private_folder(self.data_dir, name)
        return inherit_owner(folder) if name else folder

    def file(self, name: str) -> Path:
        """In the data folder. It may hold secrets, and that folder may be anyone's to read."""
        if not (path := self.folder() / name).exists():
            path.touch(0o600)
            inherit_owner(path)
        return path

    def server_key(self) -> str:
        """The admin key; made on the first start if none is set."""
        if self.admin_key:
            return self.admin_key
        if not self.key_file.exists() or not self.key_file.read_text().strip():
            with NamedTemporaryFile("w", dir=self.folder(), delete=False) as file:  # readable by its owner alone
                file.write(secrets.token_urlsafe(32) + "\n")
            os.replace(inherit_owner(Path(file.name)), self.key_file)
        return self.key_file.read_text().strip()
