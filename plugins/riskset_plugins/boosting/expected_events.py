"""Each row's expected events under the partial likelihood, compiled because they are needed for every tree.

They are the `expected` of `riskset.backend.Evaluation`, whose module gives the formulas and the notation.
"""

from typing import NamedTuple

import numpy as np

from riskset.backend import Array, Bools, Floats, RiskSets, kernel, sum_by


class CountedRows(NamedTuple):
    """The risk sets of some of the rows. Slots are numbered from 1.

    Attributes:
        first, stop: Row i is at risk in the slots `first[i] < k <= stop[i]`, which are none if it is not counted.
        event_slot: The slot of each row's event, or 0.
        events, terms: For each slot, W and the number of Efron's terms.
        room: 2 × slots to work in.
    """

    first: Array
    stop: Array
    event_slot: Array
    events: Floats
    terms: Array
    room: Floats


def count_rows(risk_sets: RiskSets, observed: Floats, counted: Bools, ties: str) -> CountedRows:
    slots, stop = len(risk_sets) + 1, (risk_sets.stop * counted).astype(np.uint32)
    first = np.zeros_like(stop) if risk_sets.first is None else (risk_sets.first * counted).astype(np.uint32)
    event_slot = stop * risk_sets.event
    terms = np.bincount(event_slot, minlength=slots)
    terms = terms if ties == "efron" else np.minimum(terms, 1)
    return CountedRows(
        first, stop, event_slot, sum_by(event_slot.astype(np.intp), observed, slots), terms, np.empty((2, slots))
    )


@kernel
def expect_events(rows: CountedRows, risk: Floats, expected: Floats, with_logs: bool) -> float:
    """Fill `expected`, given each row's weight × exp(η). `with_logs` returns Σ over the slots of (W / d) Σⱼ log Dⱼ."""
    first, stop, event_slot, events, terms, room = rows
    change, tied = room[0], room[1]
    for k in range(len(change)):
        change[k] = tied[k] = 0
    for i in range(len(risk)):
        change[stop[i]] += risk[i]
        tied[event_slot[i]] += risk[i]
        if first[i]:
            change[first[i]] -= risk[i]

    # Each slot's two sums give way to its hazard, and to the part of that which its own events miss.
    hazard, missed, at_risk, logs = change, tied, 0.0, 0.0
    for back in range(1, len(change)):
        k = len(change) - back
        at_risk += change[k]
        total = max(at_risk, tied[k])  # Rounding could otherwise leave less than nothing after a far larger sum.
        step = not_lived = 0.0
        if terms[k] == 1:
            step = events[k] / total
            if with_logs:
                logs += events[k] * np.log(total)
        else:
            for j in range(terms[k]):
                weight, fraction = events[k] / terms[k], j / terms[k]
                remaining = total - fraction * tied[k]
                step += weight / remaining
                not_lived += fraction * weight / remaining
                if with_logs:
                    logs += weight * np.log(remaining)
        hazard[k], missed[k] = step, not_lived

    hazard[0] = missed[0] = cumulative = 0.0
    for k in range(len(hazard)):
        hazard[k] = cumulative = cumulative + hazard[k]
    for i in range(len(risk)):
        expected[i] = risk[i] * max(hazard[stop[i]] - hazard[first[i]] - missed[event_slot[i]], 0.0)
    return logs
