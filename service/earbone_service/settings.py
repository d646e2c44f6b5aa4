"""The service's settings. Each is read from the environment as `EARBONE_<NAME>`."""

from typing import Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from earbone.audio.blocks import Limits
from earbone.errors import ParameterError
from earbone.parallel import usable_cores


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EARBONE_", env_ignore_empty=True)

    api_key: SecretStr | None = None
    max_upload_bytes: int = Field(10 * 2**30, gt=0)
    max_duration_s: float = Field(25 * 3600, gt=0)
    max_channels: int = Field(Limits.channels, gt=0)
    max_sample_rate: int = Field(Limits.sample_rate, gt=0)
    workers: int = Field(default_factory=usable_cores, gt=0)
    queue: int = Field(32, ge=0)
    max_streams: int = Field(128, gt=0)
    upload_timeout_s: float = Field(30, gt=0)
    shutdown_timeout_s: int = Field(25, ge=0)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            faults = [f"EARBONE_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]
            raise ParameterError("invalid_setting", " ".join(faults)) from error

    @property
    def limits(self) -> Limits:
        return Limits(self.max_duration_s, self.max_channels, self.max_sample_rate)
