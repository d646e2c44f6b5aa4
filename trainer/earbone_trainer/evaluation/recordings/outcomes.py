"""What became of each call and each event. A call is found, and an event is true, if the two overlap."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from earbone.detection.events import find_events
from earbone.target import EventTarget
from earbone_trainer.corpus.overlaps import Span, Spans
from earbone_trainer.corpus.rows import Row
from earbone_trainer.evaluation.recordings.annotated import Annotated, Mark

UNMARKED = "(unmarked)"

Kind = Literal["found", "missed", "true_event", "false_event", "unjudged_event"]


class Outcome(NamedTuple):
    kind: Kind
    """An event is unjudged if it lies on no mark, in a recording that is not annotated in full."""
    label: str
    span: Span
    score: float
    channel: int | None
    row: Row | None = None
    """Of a call."""
    under: str = ""
    """For a false event, the label of the mark that it overlaps most."""


def outcomes_of(recording: Annotated, target: EventTarget) -> Iterator[Outcome]:
    events = find_events(recording.track, target)
    marks = recording.marks
    starts_s, ends_s = np.reshape([mark.span for mark in marks], (-1, 2)).T
    any_mark = Spans(mark.span for mark in marks)
    for column, label in enumerate(target.positives):
        calls = [mark for mark in marks if (mark.row.label or "").casefold() == label.casefold()]
        own = [event for event in events if event.label == label]
        flagged = Spans(Span(event.start_s, event.end_s) for event in own)
        for call in calls:
            kind: Kind = "found" if flagged.overlap(call.span) else "missed"
            channel = None if call.row.channel is None else call.row.channel + 1
            yield Outcome(kind, label, call.span, _best_score(recording, call, column), channel, call.row)

        called = Spans(call.span for call in calls)
        for event in own:
            span = Span(event.start_s, event.end_s)
            outcome = Outcome("true_event", label, span, event.score, event.channel)
            if called.overlap(span):
                yield outcome
            elif any_mark.overlap(span):
                shared_s = np.minimum(ends_s, span.end_s) - np.maximum(starts_s, span.start_s)
                yield outcome._replace(kind="false_event", under=marks[shared_s.argmax()].row.written_label)
            elif recording.is_complete:
                yield outcome._replace(kind="false_event", under=UNMARKED)
            else:
                yield outcome._replace(kind="unjudged_event")


def _best_score(recording: Annotated, call: Mark, column: int) -> float:
    track = recording.track
    return float(np.fmax.reduce(track.scores[track.overlapping(*call.span), column], initial=0))
