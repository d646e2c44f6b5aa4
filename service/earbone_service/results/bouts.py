"""A survey's bouts, with the verdicts on their events."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from earbone.detection.bouts import Bout, BoutGrouper
from earbone.result import Event
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import Call, Standing


class SurveyBout(NamedTuple):
    line: int
    first: int
    """Its first call's number."""
    bout: Bout[Event]
    """On its line."""
    standings: Counter[Standing]


def bouts_of(result: ScanResult, calls: Iterable[tuple[int, Call]]) -> Iterator[SurveyBout]:
    """Line by line. The calls are numbered as `Verdicts.calls` gives them."""
    by_line = defaultdict(list)
    for number, call in calls:
        by_line[call.line].append((number, call))
    for line in sorted(by_line):
        grouper = BoutGrouper[Event](result.bout_gap_s(line))
        bouts: dict[int, SurveyBout] = {}
        for number, call in sorted(by_line[line], key=lambda pair: pair[1].start):
            score = result.survey.events[number].score if call.is_flagged else 0
            bout = grouper.add(Event(start_s=call.start, end_s=call.end, score=score, channel=0, label=call.label))
            if id(bout) not in bouts:
                bouts[id(bout)] = SurveyBout(line, number, bout, Counter())
            bouts[id(bout)].standings[call.standing] += 1
        yield from bouts.values()
