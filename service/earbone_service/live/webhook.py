"""Posts alerts to a receiver."""

import queue
import threading
import time

import httpx

from earbone.progress import say
from earbone_service.live.reports import BoutAlert
from earbone_service.live.web import TIMEOUT_S, FetchError, as_fetch_error, new_client, web_url
from earbone_service.timeline.clock import iso

_PAUSES_S = (0, 1, 2, 4, 8, 16, 32, 64, 128)
_MOST_WAITING = 100
_MOST_REDIRECTS = 5


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = web_url(url, "The webhook")
        self._client = new_client()

    def post(self, body: str) -> None:
        """A redirect gets the same POST. Libraries would turn it into a GET, whose answer says nothing."""
        url = self._url
        for _ in range(_MOST_REDIRECTS):
            headers = {"Content-Type": "application/json"}
            with as_fetch_error(), self._client.stream("POST", url, content=body, headers=headers) as response:
                if response.status_code == httpx.codes.SEE_OTHER:  # which means that it was taken
                    return
                if not response.has_redirect_location:
                    response.raise_for_status()
                    return
                url = url.join(response.headers["Location"])
            if self._url.scheme == "https" and url.scheme != "https":
                break
        raise FetchError("the webhook redirects in a circle, or away from https")


class BoutPoster:
    """Posts from a thread of its own, so that listening never waits."""

    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook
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
        self._thread.join(TIMEOUT_S)
        if self._thread.is_alive():
            say("Listening has ended before the webhook took every bout.")

    def _deliver_all(self) -> None:
        while alert := self._waiting.get():
            for pause_s in _PAUSES_S:
                time.sleep(pause_s)
                try:
                    self._webhook.post(alert.model_dump_json())
                    break
                except FetchError as error:
                    cause = error
            else:
                say(f"The webhook did not take the bout at {iso(alert.start)} in {len(_PAUSES_S)} tries: {cause}")
