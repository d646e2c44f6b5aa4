"""What SITES.toml says."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator

from earbone.bundle.manifest import Name
from earbone.errors import ParameterError
from earbone_service.live.web import web_url
from earbone_service.results.scan_result import USUAL_BOUT_GAP_S


class SiteConfig(BaseModel):
    """Each but `source` may also stand at the top of the file, for every site."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    source: str
    task: str = "orca"
    version: str | None = None
    threshold: float | dict[str, float] | None = None
    webhook: str | None = None
    notify: list[str] = []
    reviewers: list[str] = []
    confirm: bool = False
    alert_events: int = Field(3, ge=1)
    alert_within_s: float = Field(300, gt=0)
    bout_gap_s: float = Field(USUAL_BOUT_GAP_S, ge=0)
    dead_after_s: float = Field(30, ge=1)
    clips_mib: float = Field(1024, gt=0)


class WatchConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    out: Path
    host: str = "127.0.0.1"
    port: int = Field(8001, ge=0, le=65535)
    key: SecretStr | None = Field(None, min_length=1)
    sites: dict[Name, SiteConfig] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _share_out(cls, document: dict[str, Any]) -> dict[str, Any]:
        shared = {name: document.pop(name) for name in SiteConfig.model_fields if name in document and name != "source"}
        if isinstance(sites := document.get("sites"), dict):
            document["sites"] = {name: shared | own if isinstance(own, dict) else own for name, own in sites.items()}
        return document


def read_config(path: Path) -> WatchConfig:
    try:
        config = WatchConfig.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = " ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
        raise ParameterError("invalid_setting", f"{path}: {faults}") from error
    except ValueError as error:
        raise ParameterError("invalid_setting", f"{path} is not TOML in UTF-8: {error}.") from error
    if len({name.casefold() for name in config.sites}) < len(config.sites):
        raise ParameterError("invalid_setting", f"{path}: two sites' names differ only in case. Rename one.")
    for name, site in config.sites.items():
        web_url(site.source, f"The source of {name}")
    return config.model_copy(update={"out": path.resolve().parent / config.out.expanduser()})
