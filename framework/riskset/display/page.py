"""One self-contained HTML page, with no scripts. Everything that goes in is escaped."""

import base64
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from numbers import Integral, Real
from typing import Any

from riskset.display.files import write_atomically

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 1040px; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
.wide { overflow-x: auto }
table { border-collapse: collapse; margin: .6rem 0 }
th, td { padding: .25rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e4e4e4 }
th { border-bottom-color: #888; vertical-align: bottom }
.number { text-align: right; font-variant-numeric: tabular-nums } td.number { white-space: nowrap }
.good { background: #dff1ea } .notice { background: #fdf0d2 } .bad { background: #f9d9c8; font-weight: 600 }
.quiet { color: #666 }
p.good, p.notice, p.bad { padding: .5rem .8rem }
figure { display: inline-block; vertical-align: top; width: 500px; max-width: 100%; margin: .5rem 1rem .5rem 0 }
img { max-width: 100% } figcaption { color: #555; font-size: 14px }
pre { background: #f4f4f4; padding: .7rem; overflow-x: auto } summary { cursor: pointer; margin: .4rem 0 }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Every page starts with this, by which a command knows that it may replace one.
OPENING = (
    '<!doctype html>\n<html lang="en"><head>'
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
)


class Page:
    """Parts appear in the order in which they are added. A `tone` is "good", "notice", "bad" or "quiet"."""

    def __init__(self, title: str) -> None:
        self.title, self._parts = title, [f"<h1>{escape(title)}</h1>"]

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def paragraph(self, text: str, tone: str = "") -> None:
        self._parts.append(f'<p class="{escape(tone)}">{escape(text)}</p>')

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def table(self, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
        """A cell is text, a number, or a pair of one of those and a tone."""
        rows = [[value if isinstance(value, tuple) else (value, "") for value in row] for row in rows]
        kinds = ["number" if any(isinstance(row[j][0], Real) for row in rows) else "" for j in range(len(header))]
        head = "".join(f'<th class="{kind}">{escape(str(name))}</th>' for name, kind in zip(header, kinds, strict=True))
        cells = (zip(row, kinds, strict=True) for row in rows)
        lines = (
            "".join(f'<td class="{kind} {escape(tone)}">{_text(v)}</td>' for (v, tone), kind in row) for row in cells
        )
        body = "\n".join(f"<tr>{line}</tr>" for line in lines)
        self._parts.append(f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>')

    def frame(self, table: Any) -> None:
        """A pandas table, with the title and notes that a summary has."""
        if title := getattr(table, "title", ""):
            self.paragraph(title)
        header = [": ".join(map(str, name)) if isinstance(name, tuple) else name for name in table.columns]
        self.table(["", *header], ([str(label), *values] for label, *values in table.itertuples(name=None)))
        for note in getattr(table, "notes", ()):
            self.paragraph(note, "quiet")

    @contextmanager
    def figure(self, caption: str, width: float = 6.4, height: float = 4.2) -> Iterator[Any]:
        """Yield matplotlib axes to draw on. No window opens, and nothing is added if the drawing raises."""
        from matplotlib.figure import Figure

        figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
        yield figure.subplots()
        figure.savefig(image, format="png", dpi=140)
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._parts.append(
            f'<figure style="width: {78 * width:.0f}px"><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside stays hidden until the reader opens it."""
        self._parts.append(f"<details><summary>{escape(summary)}</summary>")
        yield
        self._parts.append("</details>")

    def write(self, path: str | os.PathLike[str]) -> None:
        head = f"{OPENING}<title>{escape(self.title)}</title><style>{STYLE}</style></head>"
        body = "\n".join(self._parts)
        # A file's name may hold bytes that are no text.
        write_atomically(path, f"{head}<body>\n{body}\n</body></html>\n".encode(errors="backslashreplace"))


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return (
        f"{value:,}"
        if isinstance(value, Integral)
        else f"{value:.4g}"
        if isinstance(value, Real)
        else escape(str(value))
    )
