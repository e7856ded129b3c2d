"""Compiled growth of one tree from each row's observed and expected events.

A node with O observed and E expected events changes the log hazard by the Newton step (O − E) / (E + ridge), and a
split is chosen to maximise Σ (O − E)² / (E + ridge) over its two sides (Chen and Guestrin 2016, "XGBoost", section 2).

To choose splits, O and E are rounded to whole numbers of a small unit, and packed into the upper and lower half of one
integer. One addition then updates a bin, and a child's histogram is exactly its parent's less its sibling's. The
leaves' values come from the unrounded sums.
"""

from typing import NamedTuple

import numpy as np

from riskset.backend import COLUMN, FEW_LEVELS, LEAF, LEFT, MISSING_RIGHT, SUBSET, Array, Floats, kernel

LOWER_HALF = 2**32 - 1
LEAST_EXPECTED = 1.0  # events on each side of a split
LARGEST_STEP = 3.0  # in the log hazard, before the learning rate
CACHED_BYTES, BATCH = 500_000, 128
# A row's part in one tree.
SAMPLED, LEFT_OUT, HELD_OUT = range(3)


class TreeRules(NamedTuple):
    """How to split. The first `n_predictors` columns are drawn from at each node, and the others are always tried.

    Attributes:
        n_codes, is_categorical, directions: For each column. The code `n_codes[j]` means that column j is missing.
    """

    n_codes: Array
    is_categorical: Array
    directions: Array
    n_predictors: int
    max_columns: int
    max_depth: int
    ridge: float
    random_cuts: bool


@kernel
def uniform(seed: int, counter: int) -> float:
    """A random number in [0, 1) that depends only on its arguments, by the SplitMix64 generator."""
    z = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z >> np.uint64(11)) * 2.0**-53


@kernel
def draw_sample(
    observed: Floats,
    expected: Floats,
    scale: float,
    unit: Array,
    fold_role: Array,
    subsample: float,
    seed: int,
    packed: Array,
    role: Array,
    rows: Array,
) -> int:
    """Draw a share of the units, and return the number of their training rows.

    Those rows are listed in `rows[0]`, and all others in `rows[1]`. `packed` gets O and E in units of 1 / `scale`.
    """
    for i in range(len(unit)):
        packed[i] = (np.int64(observed[i] * scale + 0.5) << 32) + np.int64(expected[i] * scale + 0.5)
    sampled = 0
    for i in range(len(unit)):
        own = fold_role[i]
        if subsample < 1:
            own = max(own, LEFT_OUT * (uniform(seed, unit[i]) >= subsample))
        role[i] = own
        rows[0, np.uint32(sampled)] = rows[1, np.uint32(i - sampled)] = i
        sampled += own == SAMPLED
    return sampled


@kernel
def _fill(histogram: Array, codes: Array, packed: Array, rows: Array, spare: Array) -> None:
    """Columns × codes of the sums over `rows`."""
    for j in range(histogram.shape[0]):
        for code in range(histogram.shape[1]):
            histogram[j, code] = 0
    is_scattered, last = codes.size > CACHED_BYTES and 3 * len(rows) < len(codes), np.uint32(codes.shape[1] - 1)
    for first in range(0, len(rows), BATCH):
        batch = rows[first : first + BATCH]
        # Touching a batch in a short loop lets the processor fetch its rows together, and not wait for each in turn.
        for i in range(len(batch) if is_scattered else 0):
            spare[i] = packed[batch[i]] + codes[batch[i], 0] + codes[batch[i], last]
        # Four rows at a time share the work of the loop itself.
        for i in range(len(batch) // 4):
            a, b, c, d = batch[4 * i], batch[4 * i + 1], batch[4 * i + 2], batch[4 * i + 3]
            of_a, of_b, of_c, of_d = packed[a], packed[b], packed[c], packed[d]
            for j in range(codes.shape[1]):
                code_a, code_b, code_c, code_d = codes[a, j], codes[b, j], codes[c, j], codes[d, j]
                histogram[j, code_a] += of_a
                histogram[j, code_b] += of_b
                histogram[j, code_c] += of_c
                histogram[j, code_d] += of_d
        for i in range(len(batch) // 4 * 4, len(batch)):
            for j in range(codes.shape[1]):
                histogram[j, codes[batch[i], j]] += packed[batch[i]]


@kernel
def _partition(rows: Array, codes: Array, goes_right: Array, spare: Array) -> int:
    """Put the rows that go left first, and count them. `codes` is one column, and `goes_right` is by code."""
    right = 0
    for i in range(len(rows)):
        rows[np.uint32(i - right)] = spare[np.uint32(right)] = row = rows[i]
        right += goes_right[codes[row]]
    for i in range(right):
        rows[np.uint32(len(rows) - right + i)] = spare[i]
    return len(rows) - right


@kernel
def _set_leaves(rows: Array, codes: Array, goes_right: Array, left: int, leaf: Array) -> None:
    for i in range(len(rows)):
        leaf[rows[i]] = left + goes_right[codes[rows[i]]]


@kernel
def _step(sums: int, ridge: float) -> float:
    """(O − E) / (E + ridge) of packed sums. The 1 is far below one event, and keeps an empty bin at 0."""
    return ((sums >> 32) - (sums & LOWER_HALF)) / ((sums & LOWER_HALF) + ridge + 1)


@kernel
def _best_cut(
    bins: Array, first: int, stop: int, left: int, total: int, ridge: float, least: float, direction: int, best: float
) -> tuple[float, int, int]:
    """The cut after one of `bins[first:stop]` that beats `best`: its score, its bin (or −1) and its left side's sums.

    `left` is what goes left in any case.
    """
    cut, best_left = -1, 0
    for code in range(first, stop):
        left += bins[np.uint32(code)]
        right = total - left
        e_left, e_right = float(left & LOWER_HALF), float(right & LOWER_HALF)
        g_left, g_right = (left >> 32) - e_left, (right >> 32) - e_right
        h_left, h_right = e_left + ridge, e_right + ridge
        # The fractions are compared over their common denominator, since division is slow.
        score = g_left * g_left * h_right + g_right * g_right * h_left
        if score > best * h_left * h_right:  # noqa: SIM102
            if min(e_left, e_right) >= least and direction * (g_right * h_left - g_left * h_right) >= 0:
                best, cut, best_left = score / (h_left * h_right) * (1 + 1e-12), code, left
    return best, cut, best_left


@kernel
def _order_levels(bins: Array, count: int, ridge: float, order: Array, ordered: Array) -> None:
    """Sort the levels by their steps. The best set of levels is a cut of that order."""
    for level in range(count):
        j = level
        while j > 0 and _step(ordered[j - 1], ridge) > _step(bins[level], ridge):
            order[j], ordered[j] = order[j - 1], ordered[j - 1]
            j -= 1
        order[j], ordered[j] = level, bins[level]


@kernel
def _find_split(
    histogram: Array, rules: TreeRules, scale: float, seed: int, forced: bool, order: Array, ordered: Array
) -> tuple[int, int, bool, int, int]:
    """A node's best split: its column (or `LEAF`), its cut, whether missing values go right, and both sides' sums.

    A `forced` split is a random cut of the last column, whatever it gains.
    """
    zero = int(np.int64(0))  # A plain 0 would make numba compile the callees twice.
    ridge, least, total = rules.ridge * scale, LEAST_EXPECTED * scale, zero
    for code in range(histogram.shape[1]):
        total += histogram[0, code]
    best = -1.0 if forced else _step(total, ridge) ** 2 * ((total & LOWER_HALF) + ridge) + 1e-6 * scale
    column, cut, missing_right, left, wanted = LEAF, 0, False, zero, rules.max_columns
    for j in range(len(histogram) - 1 if forced else 0, len(histogram)):
        if j < rules.n_predictors:
            if uniform(seed, 2 * j) * (rules.n_predictors - j) >= wanted:
                continue
            wanted -= 1
        bins, first, stop = histogram[j], zero, rules.n_codes[j]
        missing, before = bins[stop], zero
        if missing == total:
            continue
        if rules.is_categorical[j]:
            _order_levels(bins, stop + 1, ridge, order, ordered)
            bins, missing = ordered, 0
        elif forced or rules.random_cuts:
            while stop > 1 and bins[stop - 1] == 0:
                stop -= 1
            while first < stop - 1 and bins[first] == 0:
                first += 1
            first += int(uniform(seed, 2 * j + 1) * (stop - first - (missing == 0)))
            stop = first + 1
            for code in range(first):
                before += bins[code]
        for side in range(1 + (missing != 0)):
            best, found, sums = _best_cut(
                bins, first, stop, before + side * missing, total, ridge, least, rules.directions[j], best
            )
            if found >= 0:
                column, cut, left = j, found, sums
                # Where the node has no missing values, later ones follow the larger side.
                missing_right = side == 0 if missing else 2 * (left & LOWER_HALF) < total & LOWER_HALF
    return column, cut, missing_right, left, total - left


@kernel
def grow(
    codes: Array,
    codes_by_column: Array,
    packed: Array,
    rows: Array,
    sampled: int,
    rules: TreeRules,
    scale: float,
    seed: int,
    split_time_first: bool,
    histograms: Array,
    nodes: Array,
    bounds: Floats,
    leaf: Array,
) -> int:
    """Grow a tree on the rows that `draw_sample` listed, set every row's `leaf`, and return the number of nodes.

    `nodes` are as in `Splits`, except that `SUBSET` holds the last bin that goes left, or a bit for each level that
    goes right. `bounds` are nodes × 2 of the least and greatest step that keep the tree monotone. `rows[2]` is spare.
    """
    order, ordered = np.empty(FEW_LEVELS + 1, np.int64), np.empty(FEW_LEVELS + 1, np.int64)
    goes_right = np.empty(256, np.int64)
    # A node's path is 1 for the root, and gains a binary digit with each turn. It seeds the node's random choices.
    path, deepest = np.empty(len(nodes), np.int64), 1 << rules.max_depth
    # Where each node's sampled rows, and its other rows, start and stop.
    spans = np.empty((len(nodes), 2, 2), np.int64)
    path[0], spans[0, 0, 0], spans[0, 0, 1], spans[0, 1, 0], spans[0, 1, 1] = 1, 0, sampled, 0, len(leaf) - sampled
    bounds[0, 0], bounds[0, 1] = -LARGEST_STEP, LARGEST_STEP
    # The node at each place of the stack has its histogram at the same place.
    stack = np.empty(len(histograms), np.int64)
    stack[0], top, n_nodes, ridge = 0, 0, 1, rules.ridge * scale
    _fill(histograms[0], codes, packed, rows[0, :sampled], rows[2])
    while top >= 0:
        node, histogram = stack[top], histograms[top]
        column, cut, missing_right, left, right = LEAF, 0, False, 0, 0
        if path[node] < deepest:
            column, cut, missing_right, left, right = _find_split(
                histogram, rules, scale, seed + (path[node] << 40), split_time_first and node == 0, order, ordered
            )
        nodes[node, COLUMN], nodes[node, LEFT], nodes[node, MISSING_RIGHT], nodes[node, SUBSET] = column, 0, 0, 0
        if column == LEAF:
            for part in range(2):
                for i in range(spans[node, part, 0], spans[node, part, 1]):
                    leaf[rows[part, np.uint32(i)]] = node
            top -= 1
            continue

        n_codes = rules.n_codes[column]
        if rules.is_categorical[column]:
            _order_levels(histogram[column], n_codes + 1, ridge, order, ordered)
            for j in range(n_codes + 1):
                goes_right[order[j]] = j > cut
                nodes[node, SUBSET] |= (j > cut) << order[j]
        else:
            beyond = cut + 1  # The cut goes halfway across any bins that the node lacks.
            while beyond < n_codes and histogram[column, beyond] == 0:
                beyond += 1
            nodes[node, SUBSET] = cut = n_codes - 1 if beyond == n_codes else (cut + beyond - 1) // 2
            for code in range(n_codes):
                goes_right[code] = code > cut
            goes_right[n_codes] = missing_right
        child, n_nodes = n_nodes, n_nodes + 2
        nodes[node, LEFT], nodes[node, MISSING_RIGHT] = child, goes_right[n_codes]

        for part in range(2):
            start, stop = spans[node, part, 0], spans[node, part, 1]
            if 2 * path[node] < deepest:
                middle = start + _partition(rows[part, start:stop], codes_by_column[column], goes_right, rows[2])
            else:  # The rows can be told their leaves at once, so the children need no lists of them.
                _set_leaves(rows[part, start:stop], codes_by_column[column], goes_right, child, leaf)
                middle = stop = start
            spans[child, part, 0], spans[child, part, 1] = start, middle
            spans[child + 1, part, 0], spans[child + 1, part, 1] = middle, stop
        for each in range(child, child + 2):
            path[each], bounds[each, 0], bounds[each, 1] = (
                2 * path[node] + each - child,
                bounds[node, 0],
                bounds[node, 1],
            )
        if rules.directions[column] != 0:
            between = min(max((_step(left, ridge) + _step(right, ridge)) / 2, bounds[node, 0]), bounds[node, 1])
            higher = np.int64(rules.directions[column] > 0)
            bounds[child + higher, 0] = bounds[child + 1 - higher, 1] = between

        smaller = child + (spans[child, 0, 1] - spans[child, 0, 0] > spans[child + 1, 0, 1] - spans[child + 1, 0, 0])
        stack[top], stack[top + 1], top = 2 * child + 1 - smaller, smaller, top + 1
        if path[child] < deepest:
            of_smaller = histograms[top]
            _fill(of_smaller, codes, packed, rows[0, spans[smaller, 0, 0] : spans[smaller, 0, 1]], rows[2])
            for j in range(histogram.shape[0]):
                for code in range(histogram.shape[1]):
                    histogram[j, code] -= of_smaller[j, code]
    return n_nodes


@kernel
def take_step(
    leaf: Array,
    role: Array,
    observed: Floats,
    expected: Floats,
    size: Floats,
    bounds: Floats,
    ridge: float,
    learning_rate: float,
    risk: Floats,
    leaves: Floats,
) -> tuple[float, float]:
    """Set each leaf's value and size in `leaves` (nodes × 2), and multiply its rows' `risk` by exp(value).

    Returns Σ O × value and Σ E (exp(value) − 1) over the held-out rows. The first less the second is their gain in
    Poisson log likelihood.
    """
    sums, factor = np.empty((len(leaves), 3, 3)), np.empty(len(leaves))
    for node in range(len(leaves)):
        for part in range(3):
            sums[node, part, 0] = sums[node, part, 1] = sums[node, part, 2] = 0
    for i in range(len(leaf)):
        node, part = leaf[i], role[i]
        sums[node, part, 0] += observed[i]
        sums[node, part, 1] += expected[i]
        sums[node, part, 2] += size[i]
    at_events = more_expected = 0.0
    for node in range(len(leaves)):
        step = (sums[node, SAMPLED, 0] - sums[node, SAMPLED, 1]) / max(
            sums[node, SAMPLED, 1] + ridge, LEAST_EXPECTED / 2
        )
        leaves[node, 0] = value = learning_rate * min(max(step, bounds[node, 0]), bounds[node, 1])
        leaves[node, 1] = sums[node, SAMPLED, 2] + sums[node, LEFT_OUT, 2] + sums[node, HELD_OUT, 2]
        factor[node] = np.exp(value)
        at_events += sums[node, HELD_OUT, 0] * value
        more_expected += sums[node, HELD_OUT, 1] * (factor[node] - 1)
    for i in range(len(leaf)):
        risk[i] *= factor[leaf[i]]
    return at_events, more_expected
