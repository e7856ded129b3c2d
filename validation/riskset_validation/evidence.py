"""What a model's results show, in a few sentences."""

from collections.abc import Mapping, Sequence
from statistics import mode

from riskset_validation.results import Result, Verdict, group_by


def describe_evidence(results: Sequence[Result]) -> str:
    """The level that one model reached, the settings at which it did, and the caveats of its findings."""
    if failed := {result.check_name for result in results if result.verdict is Verdict.FAILED}:
        return f"none. It fails {', '.join(sorted(failed))}."
    # A check that never fitted the model shows nothing about it.
    passed = [result for result in results if result.passed and result.configuration is not None]
    behaving = [result for result in passed if result.kind != "agreement"]
    matches = _by_settings([result for result in passed if result.kind == "agreement" and result.peer])
    usual = mode([_settings([result]) for result in behaving] or [_settings([])])

    sentences = [
        _describe_match(settings, own) for settings, own in sorted(matches.items(), key=lambda pair: pair[0] != usual)
    ]
    if behaving and usual not in matches:
        kinds = " and ".join(sorted({result.kind for result in behaving}))
        sentences.insert(0, f"{usual}, it passes the checks of {kinds}, but no implementation confirms its numbers.")
    if usual in matches:
        level = "agreement"
    elif matches:
        level = "agreement at other settings"
    elif behaving:
        level = "behaviour"
    else:
        level, sentences = "none", ["Nothing was compared."]
    caveats = dict.fromkeys(result.caveat for result in results if result.caveat)
    return " ".join([f"{level}.", *sentences, *caveats, *_describe_limit(results)])


def _describe_limit(results: Sequence[Result]) -> list[str]:
    """The harness cannot tell a narrow family from a wider one that has lost a parameter, so the author must."""
    limited = [result for result in results if result.verdict is Verdict.LIMITED and not result.caveat]
    if not limited:
        return []
    worst = max(limited, key=lambda result: result.difference or 0)
    return [
        f"It is limited: it misses the truth by up to {worst.difference:.2f}, in {worst.check_name} on "
        f"{worst.dataset}. That is a bug only if its family should take that shape."
    ]


def _by_settings(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The results of checks that were made at the same settings are put together."""
    groups: dict[str, list[Result]] = {}
    for own in group_by(results, lambda result: result.check_name).values():
        groups.setdefault(_settings(own), []).extend(own)
    return groups


def _describe_match(settings: str, results: Sequence[Result]) -> str:
    peers = ", ".join(dict.fromkeys(str(result.peer) for result in results))
    gap = max(result.difference or 0 for result in results)
    return f"{settings}, its numbers match those of {peers}{f' to {gap:.0e}' if gap else ''}."


def _settings(results: Sequence[Result]) -> str:
    """The opening of a sentence, which names the parameters that all these results share."""
    shared = shared_parameters([result.configuration or {} for result in results])
    if not shared:
        return "With its default settings"
    return "With " + ", ".join(f"{name}={value}" for name, value in sorted(shared.items()))


def shared_parameters(configurations: Sequence[Mapping[str, str]]) -> dict[str, str] | None:
    """The parameters that have one value in all the configurations; None if there is no configuration."""
    if not configurations:
        return None
    first = configurations[0]
    return {name: value for name, value in first.items() if all(each.get(name) == value for each in configurations)}
