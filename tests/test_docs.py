"""The docs cannot drift from the code."""

import re
import runpy

import pytest

from earbone.result import Result
from support import EXAMPLE, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MAKER = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))


def test_the_reference_is_what_the_code_gives():
    assert MAKER["PAGE"].read_text("utf-8") == MAKER["reference"](), "run: python docs/make_reference.py"


def test_every_command_in_the_docs_takes_the_options_shown():
    commands, checked = MAKER["commands"](), set()
    for page in PAGES:
        for program, rest in re.findall(r"\b(earbone|earbone-train) +([a-z][^`#\n]*)", page.read_text("utf-8")):
            line = " ".join([program, *rest.split()])
            if name := next((name for name in commands if f"{line} ".startswith(f"{name} ")), None):
                known = {option for part in commands[name].params for option in part.opts}
                assert set(re.findall(r"--[a-z-]+", line)) <= known, f"{page.name}: {line}"
                checked.add(name)
    assert checked == set(commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_every_field_of_the_result_is_explained():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "scoring.md").read_text("utf-8").split("\n## ")[1])
    assert set(re.findall(r"\w+", " ".join(rows))) == set(Result.model_fields)


def test_the_readmes_response_is_a_real_one(orca):
    shown = Result.model_validate_json(re.search(r"```json\n(.*?)```", PAGES[0].read_text("utf-8"), re.S)[1])
    real = orca.predict(EXAMPLE)
    assert (shown.version, shown.threshold, shown.audio) == (real.version, real.threshold, real.audio)
    assert shown.score == pytest.approx(real.score, abs=0.02)
    assert [(e.start_s, e.end_s) for e in shown.events] == [(e.start_s, e.end_s) for e in real.events]
