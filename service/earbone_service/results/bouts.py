"""A survey's bouts, with the verdicts on their events."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from earbone.detection.bouts import BareEvent, Bout, BoutGrouper
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import Call, Standing


class SurveyBout(NamedTuple):
    line: int
    first: int
    """Its first call's number."""
    bout: Bout[BareEvent]
    """On its line."""
    standings: Counter[Standing]


def bouts_of(result: ScanResult, calls: Iterable[tuple[int, Call]]) -> Iterator[SurveyBout]:
    """Line by line. The calls are numbered as `Verdicts.calls` gives them."""
    by_line = defaultdict(list)
    for number, call in calls:
        by_line[call.line].append((number, call))
    for line in sorted(by_line):
        grouper = BoutGrouper[BareEvent](result.bout_gap_s(line))
        bouts: list[SurveyBout] = []
        latest = {}
        for number, call in sorted(by_line[line], key=lambda pair: pair[1].start):
            score = result.survey.events[number].score if call.is_flagged else 0
            bout = grouper.add(BareEvent(call.start, call.end, score, call.label))
            if bout.events == 1:
                bouts.append(SurveyBout(line, number, bout, Counter()))
                latest[call.label] = bouts[-1].standings
            latest[call.label][call.standing] += 1
        yield from bouts
