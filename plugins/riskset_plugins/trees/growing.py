"""The tree grower. `layout` describes its arrays.

A cut is scored by the log-rank statistic U²/V, summed over causes. U, the observed less the expected events on the
left, is a sum over rows, so one histogram of a column scores all its cuts. V is either the Poisson variance
E_left E_right / E, which the histogram also gives, or the exact Σ c (Y_left/Y)(1 − Y_left/Y) over event times,
where Y are at risk, d have the event, and c = d (Y − d)/(Y − 1).

A column offers its best cut if that is significant, and otherwise a random one, as in extremely randomised trees
(Geurts, Ernst and Wehenkel 2006). The node takes the offer with the largest statistic.
"""

import numpy as np

from riskset.backend import (
    COLUMN,
    LEAF,
    LEFT,
    MISSING_RIGHT,
    NO_SUBSET,
    SUBSET,
    Array,
    Floats,
    clear_histogram,
    fill_histogram,
    kernel,
    order_levels,
    partition_rows,
    send_by_bin,
    send_by_subset,
    threshold_between,
    write_subset,
)
from riskset_plugins.trees.layout import (
    END_STEP,
    FIRST_STEP,
    Grown,
    NodeTable,
    Rules,
    Scratch,
    Sums,
    TrainingRows,
    Variance,
    allocate,
)

# Statistics and sizes this close are equal, so that the order of a sum decides nothing.
ROUNDING = 1e-9


@kernel
def _random_below(seed: int, draw: int, bound: int) -> int:
    """The `draw`th number of SplitMix64's stream, scaled to below `bound`."""
    z = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@kernel
def draw_units(seed: int, draws: Array) -> None:
    """Count how often a tree's bootstrap sample has each unit."""
    for unit in range(len(draws)):
        draws[unit] = 0
    for draw in range(len(draws)):
        draws[_random_below(seed, draw, len(draws))] += 1


@kernel
def _tabulate(table: NodeTable, start: int, end: int, has_entry: bool) -> int:
    """Fill in the life table of a node, and return the number of its event times."""
    rows, ending, times, previous = table.rows[start:end], table.ending, 0, -1
    room = len(rows) + 1 if len(rows) < len(table.slot) else len(table.slot)
    for cause in range(len(ending)):
        for m in range(room):
            ending[cause, m] = 0
    for i in range(len(rows)):
        row = table.records[rows[i]]
        table.slot[np.uint32(times + 1)] = stop = row.stop
        times += (row.cause > 0) & (stop != previous)
        table.stop[i], previous = times, stop
        ending[row.cause, np.uint32(times)] += row.weight
    if has_entry:
        for m in range(times + 1):
            table.entering[m] = 0
        m = 0
        for i in range(start, end):
            row = table.records[table.by_entry[i]]
            while m < times and table.slot[m + 1] <= row.first:
                m += 1
            row.first_in_node = m
            table.entering[m] += row.weight
    at_risk = entered = 0.0
    for m in range(times, 0, -1):
        events = 0.0
        for cause in range(1, len(ending)):
            events += ending[cause, m]
        at_risk += events + ending[0, m] - table.entering[m]
        entered += table.entering[m]
        table.events[m] = events
        table.at_risk[m] = at_risk if at_risk - events > 1e-13 * entered else events
    return times


@kernel
def _expect(table: NodeTable, sums: Sums, rows: Array, times: int, focus: int) -> None:
    """Give each of a node's rows its gradient, the observed less the expected events, and its curvature, the expected.

    With a `focus` the hazard is Gray's, of the subdistribution: a competing event stays at risk, and its weight
    follows that of the rows still event-free as these are censored or joined by late entries.
    """
    hazard, later, by_row = sums.hazard, sums.later, sums.histogram.by_row
    for test in range(len(sums.expected)):
        cause, total, staying, observed = focus if focus else test + 1, 0.0, 0.0, 0.0
        for m in range(1, times + 1):
            events = table.ending[cause, m]
            observed += events
            total += events / (table.at_risk[m] + staying)
            hazard[m] = total
            if focus:
                survivors = table.at_risk[m] - table.events[m]
                later[m] = table.at_risk[m + 1] / survivors if m < times and survivors > 0 else 0.0
                staying = (staying + table.events[m] - events) * later[m]
        for m in range(times - 1 if focus else 0, 0, -1):
            later[m] *= hazard[m + 1] - hazard[m] + later[m + 1]
        sums.expected[test] = observed
        for i in range(len(rows)):
            row, stop = table.records[rows[i]], table.stop[i]
            met = hazard[stop] - hazard[row.first_in_node]
            if focus:
                met += later[stop] * sums.competes[row.cause]
            by_row[test, i].size = row.size
            by_row[test, i].gradient = row.weight * (sums.counts[test, row.cause] - met)
            by_row[test, i].curvature = row.weight * met


def sample_residuals(data: TrainingRows, rules: Rules, seed: Array, causes: int) -> tuple[Array, Floats, Floats]:
    """The rows of a tree's sample; and, as tests × those rows, their observed less expected and their expected events.

    These are as at the tree's root, except that a row counts once however often it was drawn. `seed` is an array
    of the one seed, as `grow` takes it.
    """
    table, sums, _, scratch, _ = allocate(data, rules, causes, 0)
    in_sample = np.ones(len(data.records), dtype=bool)
    if rules.bootstrap:
        draw_units(seed[0], scratch.draws)
        in_sample = scratch.draws[data.unit] > 0
    sample, by_entry = np.flatnonzero(in_sample), data.by_entry[in_sample[data.by_entry]]
    table.rows[: len(sample)], table.by_entry[: len(by_entry)] = sample, by_entry
    times = _tabulate(table, 0, len(sample), len(by_entry) > 0)
    _expect(table, sums, table.rows[: len(sample)], times, rules.focus)
    by_row = sums.histogram.by_row[:, : len(sample)]
    return sample, by_row["gradient"], by_row["curvature"]


@kernel
def _score_exactly(
    codes: Array, column: int, rows: Array, table: NodeTable, sums: Sums, variance: Variance, times: int, count: int
) -> None:
    """Score each cut with V = Σ (c/Y) Y_left − Σ (c/Y²) Y_left², updated in log time as each row moves left.

    A row's time at risk is that up to its stop less that up to its entry: two points, with opposite weights.
    For points at s and t, Σ (c/Y²) Y_left² has the product of their weights times A(min(s, t)), A = Σ c/Y².
    """
    by_code, order = sums.histogram.by_code, sums.histogram.order
    terms, fenwick, end = variance.terms, variance.fenwick, len(rows)
    for j in range(count):
        variance.last_row[order[j]], sums.scores[j] = end, 0
    for i in range(len(rows)):
        code = codes[rows[i], column]
        variance.previous_row[i], variance.last_row[code] = variance.last_row[code], i
    for test in range(len(terms)):
        for m in range(1, times + 1):
            d, y = table.ending[test + 1, m], table.at_risk[m]
            c = d * (y - d) / (y - (d if d < 1 else 1.0)) if y > d else 0.0
            terms[test, m, 0] = terms[test, m - 1, 0] + c / y
            terms[test, m, 1] = terms[test, m - 1, 1] + c / (y * y)
            fenwick[m, 0] = fenwick[m, 1] = 0
        excess = linear = square = moved = 0.0
        for j in range(count - 1):
            i = variance.last_row[order[j]]
            while i < end:
                row = table.records[rows[i]]
                for is_entry in range(2):
                    point = np.int64(row.first_in_node if is_entry else table.stop[i])
                    if point == 0:
                        continue
                    weight, area = row.weight * (1 - 2 * is_entry), terms[test, point, 1]
                    earlier, earlier_area, m = 0.0, 0.0, int(point)
                    while m > 0:
                        earlier, earlier_area, m = earlier + fenwick[m, 0], earlier_area + fenwick[m, 1], m & (m - 1)
                    square += weight * (2 * earlier_area + area * (2 * (moved - earlier) + weight))
                    linear, moved, m = linear + weight * terms[test, point, 0], moved + weight, int(point)
                    while m <= times:
                        fenwick[m, 0] += weight
                        fenwick[m, 1] += weight * area
                        m += m & -m
                i = variance.previous_row[i]
            excess += by_code[test, order[j]].gradient
            if linear - square > ROUNDING * sums.expected[test]:
                sums.scores[j] += excess * excess / (linear - square)


@kernel
def _score_quickly(sums: Sums, count: int) -> None:
    """Score each cut with the Poisson variance."""
    by_code, order = sums.histogram.by_code, sums.histogram.order
    for test in range(len(sums.expected)):
        excess, left, total = 0.0, 0.0, sums.expected[test]
        for j in range(count - 1):
            excess += by_code[test, order[j]].gradient
            left += by_code[test, order[j]].curvature
            spread = left * (total - left)
            score = excess * excess * total / spread if spread > ROUNDING * total * total else 0.0
            sums.scores[j] = sums.scores[j] + score if test else score


@kernel
def _best_cut(sums: Sums, count: int, size: float, min_size: float, best: float) -> tuple[int, float]:
    """The best cut that beats `best` and leaves enough on each side, or −1; and the size on its left."""
    by_code, order = sums.histogram.by_code, sums.histogram.order
    cut, left, left_of_cut, bar = -1, 0.0, 0.0, best + ROUNDING * best + ROUNDING**2
    for j in range(count - 1):
        left += by_code[0, order[j]].size
        if (sums.scores[j] > bar) & (left >= min_size) & (size - left >= min_size):
            cut, left_of_cut, bar = j, left, sums.scores[j] * (1 + ROUNDING)
    return cut, left_of_cut


@kernel
def _random_cut(sums: Sums, count: int, min_size: float, best: float, seed: int, draw: int) -> tuple[int, float]:
    """A random cut that leaves enough on each side, or −1 if it does not beat `best`; and the size on its left."""
    by_code, order = sums.histogram.by_code, sums.histogram.order
    first, last, left, right = 0, count - 1, by_code[0, order[0]].size, 0.0
    while first < last and left < min_size:
        first += 1
        left += by_code[0, order[first]].size
    while first <= last and right < min_size:
        right += by_code[0, order[last]].size
        last -= 1
    if first > last:
        return -1, 0.0
    cut = first + _random_below(seed, draw, last - first + 1)
    if sums.scores[cut] <= best + ROUNDING * best + ROUNDING**2:
        return -1, 0.0
    for j in range(first + 1, cut + 1):
        left += by_code[0, order[j]].size
    return cut, left


@kernel
def _write_steps(table: NodeTable, times: int, keys: Array, hazards: Floats, step: int) -> int:
    """Append a leaf's steps, and return where they end."""
    causes = len(table.ending) - 1
    for m in range(1, times + 1):
        for cause in range(1, causes + 1):
            if table.ending[cause, m] > 0:
                # Built up from the survivors, so that the last hazard is exactly 1 if there are none.
                at_risk = table.at_risk[m] - table.events[m]
                for same_or_later in range(cause, causes + 1):
                    at_risk += table.ending[same_or_later, m]
                keys[step], hazards[step] = (table.slot[m] - 1) * causes + cause - 1, table.ending[cause, m] / at_risk
                step += 1
    return step


@kernel
def grow(
    data: TrainingRows,
    rules: Rules,
    seeds: Array,
    table: NodeTable,
    sums: Sums,
    variance: Variance,
    scratch: Scratch,
    out: Grown,
) -> None:
    """Grow one tree from each seed, depth first.

    This is long because numba optimises a callee again in each caller, so every level of calls delays the first fit.
    """
    binned, histogram, goes_right = data.columns, sums.histogram, table.records["goes_right"]
    codes, order, columns, pending, sizes = (
        binned.codes,
        histogram.order,
        scratch.columns,
        scratch.pending,
        scratch.sizes,
    )
    min_size, records, has_entry = rules.min_size * (1 - ROUNDING), table.records, len(data.by_entry) > 0
    for tree in range(len(seeds)):
        # Draw the sample.
        if rules.bootstrap:
            draw_units(seeds[tree], scratch.draws)
        sampled, entered, size = 0, 0, 0.0
        for row in range(len(codes)):
            draws = scratch.draws[data.unit[row]] if rules.bootstrap else 1
            records[row].weight, table.rows[sampled] = data.records[row].weight * draws, row
            sampled, size = sampled + (draws > 0), size + records[row].size * min(draws, 1)
        for i in range(len(data.by_entry)):
            table.by_entry[entered] = data.by_entry[i]
            entered += records[data.by_entry[i]].weight > 0
        for j in range(len(columns)):
            columns[j] = j

        nodes, thresholds, subsets = out.nodes[tree], out.thresholds[tree], out.subsets[tree]
        # A bare 0 would have numba compile a callee once for that literal, and again for other numbers.
        n_nodes, n_steps, n_bytes, waiting, draw = 1, int(np.int64(0)), 0, 1, len(scratch.draws)
        scratch.stack[0], pending[0, 0], pending[0, 1], pending[0, 2], sizes[0] = 0, 0, sampled, 0, size
        while waiting:
            waiting -= 1
            node = scratch.stack[waiting]
            start, end, depth, size = pending[node, 0], pending[node, 1], pending[node, 2], sizes[node]
            rows, times = table.rows[start:end], _tabulate(table, start, end, has_entry)
            can_split = times > 0 and depth < rules.max_depth and size >= 2 * min_size
            if can_split:
                _expect(table, sums, rows, times, rules.focus)

            # Try columns in random order, and more than `max_columns` only while all have been constant.
            varied = False
            best, chosen, last_left, left_size, missing_right = 0.0, LEAF, order[0], 0.0, False
            for tried in range(len(columns) if can_split else 0):
                if tried >= rules.max_columns and varied:
                    break
                other, draw = tried + _random_below(seeds[tree], draw, len(columns) - tried), draw + 1
                column, columns[other] = columns[other], columns[tried]
                columns[tried], missing, categorical = column, binned.n_codes[column], binned.is_categorical[column]
                count = fill_histogram(codes, column, missing, rows, histogram)
                has_missing, varied = order[count - 1] == missing, varied or count > 1

                # Levels, with "missing" as one more, have an order for each test. Numbers have the missing ones
                # last, and then first.
                for attempt in range(len(sums.expected) if categorical else 1 + has_missing):
                    if categorical:
                        order_levels(histogram, count, attempt)
                    elif attempt:
                        for j in range(count - 1, 0, -1):
                            order[j], order[j - 1] = order[j - 1], order[j]
                    if rules.exact:
                        _score_exactly(codes, column, rows, table, sums, variance, times, count)
                    else:
                        _score_quickly(sums, count)
                    if attempt and not categorical:
                        sums.scores[0] = 0  # The missing against the rest, which the first attempt had.
                    cut, size_of_cut = _best_cut(sums, count, size, min_size, max(best, rules.significant))
                    if cut < 0 and best < rules.significant:
                        cut, size_of_cut = _random_cut(sums, count, min_size, best, seeds[tree], draw)
                        draw += 1
                    if cut < 0:
                        continue
                    best, chosen, last_left, left_size = sums.scores[cut], column, order[cut], size_of_cut
                    right_is_larger = size > 2 * left_size * (1 + ROUNDING)
                    missing_right = attempt == 0 if has_missing else right_is_larger
                    if categorical:
                        write_subset(subsets[n_bytes : n_bytes + missing // 8 + 1], order, count, cut, right_is_larger)
                        missing_right = subsets[n_bytes + missing // 8] >> missing % 8 & 1 == 1
                    else:
                        thresholds[node] = threshold_between(binned, column, last_left, order[cut + 1])
                clear_histogram(histogram, count)

            nodes[node, COLUMN], nodes[node, SUBSET], out.statistics[tree, node] = chosen, NO_SUBSET, best
            if chosen == LEAF:
                nodes[node, FIRST_STEP] = n_steps
                n_steps = _write_steps(table, times, out.step_keys[tree], out.step_hazards[tree], n_steps)
                nodes[node, END_STEP] = n_steps
                continue

            # Hand the rows to two children.
            column, missing = int(np.uint32(chosen)), binned.n_codes[chosen]
            if binned.is_categorical[column]:
                send_by_subset(codes, column, rows, subsets[n_bytes:], goes_right)
                nodes[node, SUBSET], n_bytes = n_bytes, n_bytes + missing // 8 + 1
            else:
                send_by_bin(codes, column, rows, last_left, missing, missing_right, goes_right)
            boundary = start + partition_rows(rows, goes_right, scratch.spare)
            if has_entry:
                partition_rows(table.by_entry[start:end], goes_right, scratch.spare)
            left, right = n_nodes, n_nodes + 1
            nodes[node, LEFT], nodes[node, MISSING_RIGHT] = left, missing_right
            pending[left, 0], pending[left, 1], pending[left, 2], sizes[left] = start, boundary, depth + 1, left_size
            pending[right, 0], pending[right, 1], pending[right, 2] = boundary, end, depth + 1
            sizes[right], scratch.stack[waiting], scratch.stack[waiting + 1] = size - left_size, right, left
            n_nodes, waiting = n_nodes + 2, waiting + 2
        out.used[tree, 0], out.used[tree, 1], out.used[tree, 2] = n_nodes, n_steps, n_bytes
