"""What the review page is sent."""

import base64

from pydantic import BaseModel

from earbone_service.formats.names import printable
from earbone_service.pages.spectrogram import SpectrogramImage
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import place_of
from earbone_service.review.excerpt import Excerpt
from earbone_service.storage.reviews import Item, Label, Verdict
from earbone_service.timeline.clock import iso


class Progress(BaseModel):
    model: str
    thresholds: dict[str, float]
    revision: str
    """Of the scan."""
    queue: list[int]
    """The next items that have no label."""
    events: int
    verdicts: dict[Verdict, int]
    """On the events."""
    misses: str
    table: str


class Described(BaseModel):
    file: str
    start_s: float
    end_s: float
    start_utc: str | None
    channel: int
    score: float
    flagged: bool
    label: str
    """The class that the page asks about."""

    @classmethod
    def of(cls, item: Item, result: ScanResult) -> "Described":
        place = place_of(item, result.survey)
        return cls(
            file=printable(item.path),
            start_s=item.start_s,
            end_s=item.end_s,
            start_utc=iso(place.start) if place and result.survey.lines[place.line].is_on_clock else None,
            channel=item.channel,
            score=item.score,
            flagged=item.flagged,
            label=item.reviewed_class,
        )


class ShownItem(Described):
    excerpt_start_s: float
    spectrogram: SpectrogramImage
    flac: str
    """Base64."""

    @classmethod
    def with_sound(cls, item: Item, result: ScanResult, excerpt: Excerpt) -> "ShownItem":
        flac = base64.b64encode(excerpt.flac).decode()
        described = dict(Described.of(item, result))
        return cls(**described, excerpt_start_s=excerpt.start_s, spectrogram=excerpt.spectrogram, flac=flac)


class ListedLabel(Described):
    id: int
    verdict: Verdict
    tag: str

    @classmethod
    def of_label(cls, label: Label, result: ScanResult) -> "ListedLabel":
        return cls(**dict(Described.of(label.item, result)), id=label.id, verdict=label.verdict, tag=label.tag)
