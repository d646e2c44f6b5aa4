"""Who may use a server: the key, and which pages may ask."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers

from earbone.errors import EarboneError
from earbone_service.http_errors import RequestError


def check_key(key: SecretStr | None, headers: Headers) -> None:
    """Clients differ in how they encode a header that is not ASCII, so both ways count."""
    if key is None:
        return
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


def check_own_page(headers: Headers) -> None:
    """For a server with no key, on loopback. Another site's page could reach it directly, or under that site's name."""
    host = headers.get("host", "")
    origin = headers.get("origin")
    if not is_loopback(urlsplit(f"//{host}").hostname or "") or (origin and urlsplit(origin).netloc != host):
        raise RequestError(403, "other_site", "Without a key, only this server's own page may ask. Set a key.")
