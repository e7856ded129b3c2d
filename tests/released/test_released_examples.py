"""The examples of every released manual still run, unchanged.

Each folder beside this file holds one release's code blocks, page by page, and the example plugin that they install.
Never edit them. Their output is not kept, since a later release may print more, or correct a number.
"""

import sys
from pathlib import Path

import pytest

from manual import ROOT, examples_on, pages_of, run_examples
from support import install

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
PLUGIN = "docs/example-plugin"
INSTALLED_BY_EXAMPLES = ("mine", "riskset_weibull")


def is_repeated_in(current_page, released_page):
    """Whether the current page has all the released page's blocks, in order. If so, test_docs.py runs them."""
    if not current_page.exists():
        return False
    remaining = (example.group("language", "file", "code") for example in examples_on(current_page))
    # Each `in` uses up the generator as far as its match, so the next block is sought only after that one.
    return all(example.group("language", "file", "code") in remaining for example in examples_on(released_page))


CHANGED_PAGES = [
    pytest.param(release, page, id=f"{release.name}-{page.name}")
    for release in RELEASES
    for page in pages_of(release)
    if not is_repeated_in(ROOT / page.relative_to(release), page)
]


def forget_installed_plugins():
    for name in list(sys.modules):
        if name.partition(".")[0] in INSTALLED_BY_EXAMPLES:
            del sys.modules[name]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch, clean_registry):
    """Work in an empty folder. Today's plugins have the released ones' names, so neither may stay imported."""
    monkeypatch.chdir(tmp_path)
    forget_installed_plugins()
    yield
    forget_installed_plugins()


@pytest.mark.parametrize(("release", "page"), CHANGED_PAGES)
def test_a_released_page_runs_after_the_manual_has_changed(release, page, empty_folder):
    examples = examples_on(page)
    assert [example for example, _ in run_examples(examples, release)] == examples


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_released_example_plugin_installs_and_passes_its_own_check(release, empty_folder):
    """The plugin can change while the page that installs it stays the same."""
    from riskset_validation import Verdict, run_check

    install(release / PLUGIN, Path("site").resolve())
    for check, dataset in (("weibull-shape", "wear-out"), ("reference", "veteran")):
        assert {result.verdict for result in run_check("weibull", check, dataset)} == {Verdict.AGREES}
    installed = Path(sys.modules["riskset_weibull.extras"].__file__)
    assert installed.read_bytes() == (release / PLUGIN / "riskset_weibull" / "extras.py").read_bytes()


@pytest.mark.parametrize(
    ("current", "repeated"), [("ab", True), ("xaybz", True), ("ba", False), ("a", False), ("ax", False)]
)
def test_a_page_is_left_to_the_current_manual_only_if_that_has_its_blocks_in_order(current, repeated, tmp_path):
    for name, blocks in (("released.md", "ab"), ("current.md", current)):
        (tmp_path / name).write_text("\n".join(f"```python\n{code}\n```\n" for code in blocks))
    assert is_repeated_in(tmp_path / "current.md", tmp_path / "released.md") is repeated
    assert not is_repeated_in(tmp_path / "removed.md", tmp_path / "released.md")
