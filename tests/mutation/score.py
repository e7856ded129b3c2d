"""Measure the harness: the share of harmful mutants of correct plugins that it fails.

    python tests/mutation/score.py tests/mutation/held_out/*.py

The plugins in development/ were used to strengthen the checks. Those in held_out/ give the score in the manual.
A mutant that a check was changed for must not count as caught, so a new score needs new plugins.
"""

import sys
import tempfile
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path

import harm
from mutants import mutants_of

import riskset_validation as rv
from riskset.plugin.registry import registry
from riskset_validation.runner import plan
from riskset_validation.workers import worker_pool

SLOW = ("intervals", "whole-curves")
SECONDS_TO_RUN = 15  # A correct plugin takes about a second. A mutant that takes longer counts as crashing.
SECONDS_TO_CHECK = 200  # A mutant that has failed no check by then counts as surviving.


def load(source):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "plugin.py")).write_text(source, "utf-8")
        (spec,) = rv.load_plugin_file(path)
    registry().forget(str(path))
    del sys.modules[spec.model.__module__]  # As in a worker of the harness.
    return spec


@cache
def correct_answers(source):
    return harm.answers(load(source))


def first_failure(spec):
    """The first result that fails, of all that a default run gives. The slowest checks come last, to save time."""
    checks = plan([spec], {}, full=False, seed=0)
    for planned in sorted(checks, key=lambda each: (each.check.name in SLOW, each.check.kind != "truth")):
        for result in planned.run():
            if result.verdict is rv.Verdict.FAILED:
                return result
    return None


def harm_of(correct_source, source):
    warnings.simplefilter("ignore")
    return harm.describe_harm(harm.answers(load(source)), correct_answers(correct_source))


def caught_by(source):
    """The check that fails the mutant first, "an error" if that check fails by raising one, or ""."""
    if (failure := first_failure(load(source))) is None:
        return ""
    return "an error" if "Raised " in failure.detail else failure.check_name


def score(path):
    source = path.read_text("utf-8")
    if failure := first_failure(load(source)):
        raise SystemExit(f"{path} must pass before it is mutated. {failure}")
    with worker_pool(None, SECONDS_TO_RUN, partial(correct_answers, source)) as submit:
        futures = {mutant: submit(harm_of, source, mutant.source) for mutant in mutants_of(source)}
        running = {mutant: future.result() for mutant, future in futures.items() if future.exception() is None}
    harmful = {mutant: harm_done for mutant, harm_done in running.items() if harm_done}
    with worker_pool(None, SECONDS_TO_CHECK) as submit:
        checked = {mutant: submit(caught_by, mutant.source) for mutant in harmful}
        catchers = {mutant: "" if future.exception() else future.result() for mutant, future in checked.items()}
    survivors = [mutant for mutant, catcher in catchers.items() if not catcher]
    counts = Counter(mutants=len(futures), running=len(running), harmful=len(harmful), surviving=len(survivors))
    print(f"{path}: {dict(counts)}\n  first caught by {dict(Counter(filter(None, catchers.values())).most_common())}")
    for mutant in survivors:
        print(f"  survives: {mutant}; {harmful[mutant]}; {checked[mutant].exception() or 'passes'}", flush=True)
    return counts


def main(paths):
    counts = sum((score(Path(path)) for path in paths), Counter())
    print(f"In all: {dict(counts)}. Caught: {1 - counts['surviving'] / counts['harmful']:.1%} of the harmful.")


if __name__ == "__main__":
    import score as importable  # Workers keep their caches only for functions that they can import.

    importable.main(sys.argv[1:])
