"""Tells a receiver of each bout, from a thread of its own so that listening never waits."""

import queue
import threading
import time
import urllib.request
from contextlib import suppress

from earbone.errors import ParameterError
from earbone.progress import say
from earbone_service.live.reports import BoutAlert
from earbone_service.live.sources import NETWORK_ERRORS
from earbone_service.timeline.clock import iso

_TIMEOUT_S = 10
_PAUSES_S = (0, 1, 2, 4, 8, 16, 32, 64, 128)
_MOST_WAITING = 100


class Webhook:
    def __init__(self, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ParameterError("invalid_parameter", "The webhook must be an http or https URL.")
        self._url = url
        self._waiting: queue.Queue[BoutAlert | None] = queue.Queue()
        self._thread = threading.Thread(target=self._deliver_all, daemon=True)
        self._thread.start()

    def send(self, alert: BoutAlert) -> None:
        if self._waiting.qsize() >= _MOST_WAITING:
            say(f"The webhook is {_MOST_WAITING} bouts behind, so it is not told of the one at {iso(alert.start)}.")
        else:
            self._waiting.put(alert)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_TIMEOUT_S)
        if self._thread.is_alive():
            say("Listening has ended before the webhook took every bout.")

    def _deliver_all(self) -> None:
        while alert := self._waiting.get():
            if not any(self._deliver(alert, pause_s) for pause_s in _PAUSES_S):
                say(f"The webhook did not take the bout at {iso(alert.start)} in {len(_PAUSES_S)} tries.")

    def _deliver(self, alert: BoutAlert, pause_s: float) -> bool:
        time.sleep(pause_s)
        with suppress(*NETWORK_ERRORS):  # their text may hold the URL, which is often a secret
            body = alert.model_dump_json().encode()
            request = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
            with urllib.request.urlopen(request, timeout=_TIMEOUT_S):
                return True
        return False
