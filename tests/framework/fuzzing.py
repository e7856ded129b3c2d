"""Replace each string and number of model files in turn, sign the result, and then load, predict and refit.

`test_fuzzed_files.py` runs this in a process of its own, so that a crash or a spent memory limit fails one test.
It prints each change before trying it, and the counts at the end.
"""

import collections
import io
import json
import random
import resource
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np

import riskset as rs
from riskset.data.table import Table
from riskset.io.model_files import archive

MEMORY = 2**30
KEY = object()
CODE = "open('MARK', 'w')"
TEXTS = [
    CODE,
    f"I({CODE} and a)",
    f"I({CODE} and _0)",
    f"a + {{{CODE}}}",
    "I('x') * 300000000",
    "(a + b + c) ** 50",
    "",
]
NUMBERS = [-1, 0, 10**9, 2**63, 1e308, 0.5, {"float": "nan"}]


def leaves(node, path=()):
    """The place and value of each string, number, flag and null; and the place of each key, with the value `KEY`."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield (*path, key), KEY
            yield from leaves(value, (*path, key))
    elif isinstance(node, list):
        for position, value in enumerate(node):
            yield from leaves(value, (*path, position))
    else:
        yield path, node


def changed_documents(text, rng):
    for path, old in leaves(json.loads(text)):
        for new in replacements(old, rng):
            parent = document = json.loads(text)
            for step in path[:-1]:
                parent = parent[step]
            if old is KEY:
                parent[new] = parent.pop(path[-1])
            else:
                parent[path[-1]] = new
            yield f"{path} = {new!r}", {"model.json": json.dumps(document).encode()}


def replacements(old, rng):
    if old is KEY:
        return [CODE]
    if isinstance(old, str):
        return [*TEXTS[:3], rng.choice(TEXTS[3:]), 10**9]
    return [10**9, *rng.sample(NUMBERS, 2), rng.choice(TEXTS)]


def changed_arrays(entries, rng):
    for name in [name for name in entries if name.endswith(".npy")]:
        for new in (-1, 10**9, np.nan):
            array = np.load(io.BytesIO(entries[name]))
            if array.size:
                array.flat[(at := rng.randrange(array.size))] = np.array(new).astype(array.dtype)
                np.save(content := io.BytesIO(), array)
                yield f"{name}[{at}] = {new}", {name: content.getvalue()}


def use(path, X, y, refit):
    """How far the file got. Once it has loaded, any error is an answer, except for running out of memory."""
    try:
        model = rs.load(path)
    except (rs.DataError, rs.PluginError) as error:
        if "MemoryError" in str(error):
            raise
        return "refused"
    outcome = rs.Outcome(y.time, y.event) if isinstance(model, rs.HazardModel) else y
    questions = [
        lambda: model.predict(X[:5], cause=1),
        lambda: model.predict_incidence(X[:1], cause=1),
        lambda: model.predict_incidence(X[:1], [2], cause=1, level=0.9),
    ]
    stage = "loaded"
    for ask in [*questions, lambda: model.clone().fit(X, outcome)] if refit else questions:
        try:
            ask()
        except MemoryError:
            raise
        except Exception:
            continue
        stage = "used"
    return stage


def forbid_running_text(event, arguments):
    if event == "exec" and ("MARK" in repr(arguments[0].co_consts) or arguments[0].co_filename == "<formula>"):
        raise SystemExit("Text from a model file was run.")


def main(data, *paths):
    warnings.simplefilter("ignore")
    table = json.loads(Path(data).read_text())
    X, y = Table(table["X"]), rs.Outcome(table["time"], table["cause"])
    for path in paths:
        assert (
            use(path, X, y, refit=True) == "used"
        )  # This also compiles and imports what is needed, before the limit is set.
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY, held + MEMORY))
    sys.addaudithook(forbid_running_text)

    counts, rng = collections.Counter(), random.Random(0)
    for path in paths:
        with zipfile.ZipFile(path) as file:
            entries = {name: file.read(name) for name in file.namelist() if name != "sha256"}
        for change, new in [*changed_documents(entries["model.json"], rng), *changed_arrays(entries, rng)]:
            print(change, flush=True)
            with zipfile.ZipFile("fuzzed", "w") as file:
                for name, content in (entries | new | {"sha256": archive._digest(entries | new)}).items():
                    file.writestr(name, content)
            counts[use("fuzzed", X, y, refit="parameters" in change)] += 1  # A refit reads nothing else.
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
