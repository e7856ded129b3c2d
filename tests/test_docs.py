"""Every Python example in the docs runs, and prints what the text block after it shows."""

import contextlib
import io
import re
import shlex
from pathlib import Path

import pytest

from support import install, riskset

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r'^```(python|console|toml|csv)(?: title="(?P<file>.*?)")?\n(?P<code>.*?)^```\n'
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def run_command(program, *arguments):
    if program == "pip":
        install(arguments[1] if arguments[1] == "." else ROOT / arguments[1], Path("site").resolve())
        return
    finished = riskset(*arguments)
    assert finished.exit_code == 0, finished.output
    print(finished.stdout, end="")


def run_examples(text):
    """Yield each example's match and what it printed. A block with a title is a file, and `$` starts a command."""
    names = {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if example["file"]:
                Path(example["file"]).parent.mkdir(exist_ok=True)
                Path(example["file"]).write_text(example["code"], "utf-8")
            elif example[1] == "python":
                exec(example["code"], names)
            for line in re.findall(r"^\$ (.*)", example["code"].replace("\\\n", ""), re.MULTILINE):
                run_command(*shlex.split(line))
        yield example, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, clean_registry):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    for example, printed in run_examples(page.read_text("utf-8")):
        assert printed == (example["shown"] or printed)
        plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
