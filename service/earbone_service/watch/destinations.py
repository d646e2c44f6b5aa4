"""Where a site's alerts go: a webhook, or e-mail and chat through Apprise."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from earbone.errors import EarboneError, ParameterError
from earbone_service.live.web import FetchError
from earbone_service.live.webhook import Webhook
from earbone_service.watch.config import SiteConfig

Send = Callable[[str], None]
"""Takes an alert's JSON. A FetchError says that it was not delivered."""


def addresses(config: SiteConfig, kind: str | None = None) -> list[str]:
    """For this kind of alert, or for any. A webhook's is marked as one."""
    usual = [*([f"webhook {config.webhook}"] if config.webhook else []), *config.notify]
    if kind is None:
        return [*usual, *config.reviewers]
    return config.reviewers if kind == "unconfirmed" else usual


def sender(address: str) -> Send:
    if address.startswith("webhook "):
        return Webhook(address.removeprefix("webhook ")).post
    try:
        import apprise
    except ImportError as error:
        raise EarboneError("missing_extra", "`notify` and `reviewers` need Apprise: pip install '.[notify]'") from error
    service = apprise.Apprise()
    if not service.add(address):
        raise ParameterError("invalid_setting", f"Apprise does not take the {address.partition(':')[0]}: address.")
    return partial(_notify, service)


def _notify(service: Any, body: str) -> None:
    title, text = in_words(json.loads(body))
    if not service.notify(text, title, body_format="text"):
        raise FetchError("Apprise could not send it")


def in_words(alert: dict[str, Any]) -> tuple[str, str]:
    """A title and a text."""
    site = alert["site"]
    if alert["type"] == "dead":
        return f"{site} is not heard", f"There has been no sound since {alert['time']}: {alert['reason']}."
    if alert["type"] == "recovered":
        return f"{site} is heard again", f"There is sound from {alert['time']} on."
    endings = {"bout": "", "unconfirmed": ": please listen and confirm", "bout_end": ": the bout is over"}
    text = f"{alert['events']} events from {alert['start']} to {alert['end']}. The best scores {alert['score']:.2f}."
    confirmed = " A person has confirmed it." if alert["confirmed"] else ""
    return f"{alert['label']} at {site}{endings[alert['type']]}", f"{text}{confirmed} Clip: {alert['clip'] or 'none'}"
