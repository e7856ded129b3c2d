"""Finding and running the examples on a page of the manual."""

import contextlib
import io
import re
import shlex
from pathlib import Path

from support import install, riskset

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(
    r'^```(?P<language>python|console|toml|csv)(?: title="(?P<file>.*?)")?\n(?P<code>.*?)^```\n'
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def pages_of(root):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def examples_on(page):
    return list(EXAMPLE.finditer(page.read_text("utf-8")))


def run_examples(examples, root=ROOT):
    """Run the examples in order, in the working directory, and yield each with what it printed.

    A block with a title is a file to write, and `$` starts a command. `pip install PATH` looks for PATH under `root`.
    """
    import matplotlib.pyplot as plt

    names = {"__name__": "example"}
    for example in examples:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if example["file"]:
                Path(example["file"]).parent.mkdir(exist_ok=True)
                Path(example["file"]).write_text(example["code"], "utf-8")
            elif example["language"] == "python":
                exec(example["code"], names)
            for line in re.findall(r"^\$ (.*)", example["code"].replace("\\\n", ""), re.MULTILINE):
                run_command(shlex.split(line), root)
        plt.close("all")
        yield example, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def run_command(words, root):
    program, *arguments = words
    if program == "pip":
        install(arguments[1] if arguments[1] == "." else root / arguments[1], Path("site").resolve())
        return
    finished = riskset(*arguments)
    assert finished.exit_code == 0, finished.output
    print(finished.stdout, end="")
