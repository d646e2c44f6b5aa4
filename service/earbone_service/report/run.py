"""`earbone report` from start to end."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import jinja2

import earbone
from earbone.cells import label_cell
from earbone.errors import EarboneError, ParameterError
from earbone.progress import say
from earbone.scans.acoustics import LOWEST_LEVEL_HZ
from earbone_service.formats.names import printable
from earbone_service.report.charts import season_chart
from earbone_service.report.local_time import Position
from earbone_service.report.season import Season, Site
from earbone_service.report.tables import TABLES, Row
from earbone_service.results.clockwork import clockwork_warnings
from earbone_service.results.scan_result import ScanResult
from earbone_service.storage.files import replace_table, replace_text
from earbone_service.timeline.zones import parse_zone

_Choice = TypeVar("_Choice")


def write_report(
    folders: Sequence[Path], out: Path, zones: Sequence[str], positions: Sequence[str], models: Path
) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise ParameterError("invalid_parameter", f"The report is a web page, and {out} does not end in .html.")
    names = _names(folders)
    results = {name: ScanResult.read(folder, models) for folder, name in names.items()}
    sites = _sites(results, zones, positions)
    seasons = [Season(site, label) for site in sites for label in site.result.target.positives]
    rows = [{name: list(make(season)) for name, make in TABLES.items()} for season in seasons]

    out.parent.mkdir(parents=True, exist_ok=True)
    paths = {name: out.with_name(f"{out.stem}-{name}.csv") for name in TABLES}
    for name, path in paths.items():
        _write_table(path, seasons, [own[name] for own in rows])
    replace_text(out, _page(seasons, rows, [path.name for path in paths.values()]))
    for name, result in results.items():
        for sentence in _left_out(result):
            say(printable(f"{name}: {sentence}"))
    print(f"Wrote {out}, and beside it {', '.join(path.name for path in paths.values())}.")


def _names(folders: Sequence[Path]) -> dict[Path, str]:
    """As much of the end of their paths as tells them apart."""
    real = list(dict.fromkeys(folder.resolve() for folder in folders))
    depth = 1
    while len({folder.parts[-depth:] for folder in real}) < len(real):
        depth += 1
    return {folder: printable("/".join(folder.parts[-depth:])) for folder in real}


def _sites(results: dict[str, ScanResult], zones: Sequence[str], positions: Sequence[str]) -> list[Site]:
    lines = {}
    for name, result in results.items():
        survey = result.survey
        timed = [line for line, effort in survey.effort.items() if len(effort.minutes)]
        if not timed:
            cause = f"The scan in {result.folder} has no analysed audio with a clock time."
            raise EarboneError("no_clock_times", " ".join([cause, *_left_out(result)]))
        for line in timed:
            part = survey.lines[line].site
            lines[printable(f"{name}/{part}") if part else name] = result, line

    zone_of = _by_site(zones, list(lines), parse_zone)
    position_of = _by_site(positions, list(lines), Position.parse)
    sites = []
    for name, (result, line) in lines.items():
        zone = zone_of.get(name) or parse_zone(result.settings.get("timezone") or "UTC")
        if name in position_of:
            position_of[name].check_sign(zone)
        calls = [(number, call) for number, call in enumerate(result.verdicts().calls()) if call.line == line]
        sites.append(Site(name, result, line, zone, position_of.get(name), calls))
    return sites


def _by_site(texts: Sequence[str], sites: Sequence[str], parse: Callable[[str], _Choice]) -> dict[str, _Choice]:
    """One with no SITE= is for every site that has none of its own."""
    stated = {}
    for text in texts:
        site, _, value = text.rpartition("=")
        if site in stated or site not in ("", *sites):
            cause = f"Give each site one value, as SITE={value}."
            raise ParameterError("invalid_parameter", f"{cause} The sites are: {', '.join(sites)}.")
        stated[site] = parse(value)
    return {site: stated[site if site in stated else ""] for site in sites if site in stated or "" in stated}


def _left_out(result: ScanResult) -> Iterator[str]:
    files = result.survey.files.values()
    if failed := sum(file.line is None for file in files):
        yield f"{failed} of {len(files)} files could not be scored, and are no part of the effort."
    for problem, count in Counter(file.clock_problem for file in files if file.line is not None).items():
        if problem:
            yield f"{count} files have no clock time, and are left out. In the scan of each, {problem}."
    yield from result.warnings()


def _write_table(path: Path, seasons: Sequence[Season], by_season: Sequence[list[Row]]) -> None:
    columns = next((list(rows[0]) for rows in by_season if rows), [])
    lines: list[list[object]] = []
    for season, rows in zip(seasons, by_season, strict=True):
        names = [label_cell(season.site.name), label_cell(season.label)]
        lines += ([*names, *row.values()] for row in rows)
    replace_table(path, ["site", "label", *columns], lines)


def _page(seasons: Sequence[Season], rows: Sequence[dict[str, list[Row]]], tables: Sequence[str]) -> str:
    sections = [
        {
            "season": season,
            "summary": own["sites"][0],
            "encounters": own["encounters"],
            "precision": season.precision,
            "notices": [*_left_out(season.site.result), *clockwork_warnings(season.site.result.survey, season.calls)],
            "chart": base64.b64encode(season_chart(season)).decode(),
        }
        for season, own in zip(seasons, rows, strict=True)
    ]
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "page.html"
    )
    return template.render(sections=sections, tables=tables, release=earbone.__version__, lowest_hz=LOWEST_LEVEL_HZ)
