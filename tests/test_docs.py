"""The examples in the docs run as written, but for the effort that a search may spend."""

import re
import shlex
from pathlib import Path

import pytest

import echofold as ef
from echofold.cli.app import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [*sorted(DOCS.glob("*.md")), DOCS.parent / "README.md"]
EXAMPLE = re.compile(r"```(python|console)\n(.*?)```", re.DOTALL)


@pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ef.AutoForecaster.__init__.__kwdefaults__, "effort", 0.02)
    monkeypatch.setitem(ef.FieldForecaster.__init__.__kwdefaults__, "effort", 0.002)
    names = {"__name__": "__main__"}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            status, _, messages = run(*shlex.split(line)[1:])
            assert status == 0, f"{line}: {messages}"


def test_the_reference_names_everything_public():
    named = set(re.findall(r"`(\w+)", (DOCS / "reference.md").read_text(encoding="utf-8")))
    assert {*ef.__all__, *COMMANDS} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#]+)[#)]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
