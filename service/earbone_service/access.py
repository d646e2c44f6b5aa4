"""Who may use a server: the key, and which pages may ask."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from earbone.errors import EarboneError
from earbone_service.http_errors import RequestError


@dataclass(frozen=True)
class Access:
    key: SecretStr | None
    host: str
    """That the server listens on."""
    allowed_origins: Collection[str] = ()

    def check(self, connection: HTTPConnection) -> None:
        """With no key, a visitor's browser would let any site's page use the server."""
        if self.key:
            _check_key(self.key, connection.headers)
        elif self._is_other_site(connection):
            remedy = "Add its origin to EARBONE_ALLOWED_ORIGINS, or set a key."
            raise RequestError(403, "other_site", f"The request comes from another site's page. {remedy}")

    def _is_other_site(self, connection: HTTPConnection) -> bool:
        headers = connection.headers
        origin = headers.get("origin")
        if "*" in self.allowed_origins or origin in self.allowed_origins:
            return False
        host = headers.get("host", "")
        is_browser = origin is not None or "mozilla" in headers.get("user-agent", "").casefold()
        if is_browser and self._is_rebound(host, connection):
            return True
        if origin is None or headers.get("sec-fetch-site") == "same-origin":
            return False
        return origin.partition("://")[2] not in (host, headers.get("x-forwarded-host"))

    def _is_rebound(self, host: str, connection: HTTPConnection) -> bool:
        """A site can point its own name at loopback. It must then use our port, which a proxy's visitors do not."""
        name, _, port = host.rpartition(":")
        _, own_port = connection.scope.get("server") or ("", None)
        is_local = is_loopback(name.strip("[]")) or name.endswith(".localhost") or not re.search("[a-z]", name, re.I)
        is_allowed = any(origin.partition("://")[2] == host for origin in self.allowed_origins)
        return is_loopback(self.host) and port == str(own_port) and "." in name and not (is_local or is_allowed)


def _check_key(key: SecretStr, headers: Headers) -> None:
    """Clients differ in how they encode a header that is not ASCII, so both ways count."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = headers.get("x-api-key") or (token.strip(" \t") if scheme.lower() == "bearer" else "")
    wanted = key.get_secret_value().encode()
    if not any(secrets.compare_digest(offered.encode(encoding), wanted) for encoding in ("latin-1", "utf-8")):
        remedy = "Send it as 'Authorization: Bearer KEY' or 'X-API-Key: KEY'."
        raise RequestError(401, "unauthorised", f"The API key is missing or wrong. {remedy}")


def listening_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise EarboneError("port_unusable", f"Cannot listen on {host}, port {port}: {error.strerror}.") from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
