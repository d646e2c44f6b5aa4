"""The service's settings. Each is read from the environment as `EARBONE_<NAME>`."""

import os
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from earbone.audio.blocks import Limits
from earbone.errors import ParameterError
from earbone.parallel import usable_cores
from earbone_service.spelling import refuse_misspelt

_PREFIX = "EARBONE_"


def _parted(text: object) -> object:
    return [item.strip().rstrip("/") for item in text.split(",") if item.strip()] if isinstance(text, str) else text


Listed = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_parted)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    api_key: SecretStr | None = Field(None, description="If set, requests need it.")
    allowed_origins: Listed = Field(
        (), description="Other sites whose pages may use it, such as https://study.example.org. Commas part them."
    )
    required_tasks: Listed = Field((), description="Tasks without which the service is not ready. Commas part them.")
    max_upload_bytes: int = Field(
        10 * 2**30, gt=0, description="10 GiB. An hour of 8 channels at 48 kHz and 24 bits is 3.9 GiB."
    )
    max_duration_s: float = Field(25 * 3600, gt=0, description="25 hours.")
    max_channels: int = Field(Limits.channels, gt=0)
    max_sample_rate: int = Field(Limits.sample_rate, gt=0)
    max_held_bytes: int = Field(
        8 * 2**30, ge=0, description="8 GiB, for the decoded audio of all open pages. An hour of a channel is 220 MiB."
    )
    workers: int = Field(
        default_factory=usable_cores,
        gt=0,
        description="Requests scored at once. By default one for each core, within a cgroup v2 CPU limit.",
    )
    queue: int = Field(32, ge=0, description="Further requests that may be uploading or waiting.")
    max_streams: int = Field(128, gt=0, description="Open WebSocket streams.")
    upload_timeout_s: float = Field(30, gt=0, description="The longest pause in a header, an upload or a stream.")
    shutdown_timeout_s: int = Field(25, ge=0, description="After SIGTERM, the time that requests have to finish.")

    @classmethod
    def from_environment(cls) -> Self:
        stated = [name.upper() for name, value in os.environ.items() if value and name.upper().startswith(_PREFIX)]
        refuse_misspelt(stated, [_PREFIX + name.upper() for name in cls.model_fields], _PREFIX)
        try:
            return cls()
        except ValidationError as error:
            faults = [f"{_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]
            raise ParameterError("invalid_setting", " ".join(faults)) from error

    @property
    def limits(self) -> Limits:
        return Limits(self.max_duration_s, self.max_channels, self.max_sample_rate)
