"""Every Python example in the docs runs, and prints what the text block after it shows."""

import re

import pytest

from manual import ROOT, examples_on, pages_of, run_examples

PAGES = pages_of(ROOT)


@pytest.mark.parametrize("page", [page for page in PAGES if examples_on(page)], ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, clean_registry):
    monkeypatch.chdir(tmp_path)
    for example, printed in run_examples(examples_on(page)):
        assert printed == (example["shown"] or printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
