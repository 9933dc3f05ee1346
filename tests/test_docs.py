"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

import fta

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(
        r"^```(python|pycon)\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_examples_run_in_order(page, readers_folder):
    names = {"__name__": "__main__"}
    for language, source in blocks(page):
        if language == "python":
            exec(compile(source, str(page), "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(source, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert runner.run(session, clear_globs=False).failed == 0
            names.update(session.globs)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_local_links_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_name_of_the_core():
    page = (ROOT / "docs/reference/fta.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\.\. auto\w+:: (?:fta\.)?(\w+)$", page, flags=re.MULTILINE)
    assert set(fta.__all__) - set(listed) == set()
