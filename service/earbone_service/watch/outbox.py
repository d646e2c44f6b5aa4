"""`outbox.sqlite`: alerts wait here until they are delivered."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Mapping
from pathlib import Path

import httpx

from earbone.progress import say
from earbone.sqlite import open_database
from earbone_service.live.web import FetchError
from earbone_service.watch.config import SiteConfig
from earbone_service.watch.destinations import Send, addresses, sender

_MIGRATIONS = [
    [
        """CREATE TABLE alerts (
            id TEXT NOT NULL, destination TEXT NOT NULL, body TEXT NOT NULL, delivered_at REAL,
            PRIMARY KEY (id, destination)
        )"""
    ]
]
_KEPT_S = 7 * 86_400
_PAUSES_S = (1, 30)
_REFUSALS_OF_ONE_ALERT = (httpx.codes.BAD_REQUEST, httpx.codes.CONFLICT, httpx.codes.UNPROCESSABLE_ENTITY)


def _key(address: str) -> str:
    """An address is often a secret, so it is not stored."""
    return hashlib.sha256(address.encode()).hexdigest()[:16]


class Outbox:
    """Each destination has a thread, which sends its alerts in order."""

    def __init__(self, path: Path, sites: Mapping[str, SiteConfig]) -> None:
        self._sites = sites
        wanted = {address for site in sites.values() for address in addresses(site)}
        self._senders = {_key(address): sender(address) for address in wanted}
        self._wakers = {key: threading.Event() for key in self._senders}
        self._database = open_database(path, "outbox", _MIGRATIONS)
        self._lock = threading.Lock()
        self.failure: str | None = None
        self._readdress()

    def start(self) -> None:
        for key, send in self._senders.items():
            threading.Thread(target=self._deliver_all, args=(key, send), daemon=True).start()

    def put(self, body: str) -> None:
        """One that is there already, or was delivered, is not sent again."""
        alert = json.loads(body)
        site = self._sites.get(alert["site"])
        for key in map(_key, addresses(site, alert["type"]) if site else ()):
            self._run("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, NULL)", alert["id"], key, body)
            self._wakers[key].set()

    def waiting(self) -> int:
        destinations = self._run("SELECT destination FROM alerts WHERE delivered_at IS NULL")
        return sum(key in self._senders for (key,) in destinations)

    def _readdress(self) -> None:
        """What waits for an address that has since been corrected goes to the site's present ones."""
        for key, body in self._run("SELECT destination, body FROM alerts WHERE delivered_at IS NULL ORDER BY rowid"):
            if key not in self._senders:
                self.put(body)
                self._run("DELETE FROM alerts WHERE destination = ? AND body = ?", key, body)

    def _run(self, statement: str, *values: object) -> list[tuple[str, ...]]:
        with self._lock, self._database:
            return self._database.execute(statement, values).fetchall()

    def _deliver_all(self, key: str, send: Send) -> None:
        pause_s = _PAUSES_S[0]
        while True:
            self._wakers[key].clear()
            try:
                self._deliver_waiting(key, send)
            except (FetchError, sqlite3.Error) as error:
                if self.failure != str(error):
                    say(f"An alert was not delivered, and waits: {error}")
                self.failure = str(error)
                time.sleep(pause_s)
                pause_s = min(2 * pause_s, _PAUSES_S[1])
            else:
                self.failure = self.failure if self.waiting() else None
                pause_s = _PAUSES_S[0]
                self._wakers[key].wait()

    def _deliver_waiting(self, key: str, send: Send) -> None:
        """An alert that the receiver refuses for its content holds up no other."""
        refusal = None
        query = "SELECT id, body FROM alerts WHERE destination = ? AND delivered_at IS NULL ORDER BY rowid"
        for alert_id, body in self._run(query, key):
            try:
                send(body)
            except FetchError as error:
                if error.status not in _REFUSALS_OF_ONE_ALERT:
                    raise
                refusal = error
            else:
                self._run(
                    "UPDATE alerts SET delivered_at = ? WHERE id = ? AND destination = ?", time.time(), alert_id, key
                )
        self._run("DELETE FROM alerts WHERE delivered_at < ?", time.time() - _KEPT_S)
        if refusal:
            raise refusal
