"""The compiled loops that grow one tree for all outputs at once, from histograms.

A row's statistics fill one row of lanes: a count of one, the hessian, and the gradient in up to six
directions among the outputs. A histogram holds their sums by bin, and their total in its last row.
"""

import numpy as np

from leanset.arrays import Codes, Floats, Ints
from leanset.compiled import compiled, inlined
from leanset.learners.dataset import Indices
from leanset.learners.lanes import LANES, add_lanes

COUNT, HESSIAN, GRADIENT = 0, 1, 2
MAX_STACK_SIZE = 33
"""The smaller child is split first, so at most log2(rows) + 1 nodes are pending."""


@compiled
def grow_nodes(
    codes: Codes,
    first_bin: Ints,
    mode_bin: Ints,
    last_code: Ints,
    offsets: Indices,
    entries: Indices,
    stats: Floats,
    rows: Indices,
    row_buffer: Indices,
    histograms: Floats,
    flat_histograms: Floats,
    stack: Ints,
    column_flags: Indices,
    single_output: bool,
    max_depth: int,
    min_samples_leaf: int,
    min_split_gain: float,
    reg_lambda: float,
    nodes: Indices,
    column_gains: Floats,
) -> int:
    """Fill `nodes` depth first and return their count. `rows` is reordered.

    Each node reads the columns that it may split on from its own window of `column_flags`.
    """
    total, column_count = first_bin[-1], len(mode_bin)
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, len(rows), 0
    top, node_count, needs_histogram = 0, 1, True
    while top >= 0:
        node, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        sums, flat = histograms[top], flat_histograms[top]
        if needs_histogram and depth < max_depth:
            for b in range(len(flat)):
                flat[b] = 0
            for i in range(start, end):
                row = rows[np.uint64(i)]
                add_lanes(sums, total, stats, row)
                for entry in range(offsets[row], offsets[row + 1]):
                    add_lanes(sums, entries[np.uint64(entry)], stats, row)
            if top:  # The sibling's histogram is the parent's minus this one.
                sibling = flat_histograms[top - 1]
                for b in range(len(flat)):
                    sibling[b] -= flat[b]

        best_gain, best_column, best_bin = min_split_gain, -1, 0
        if end - start >= 2 * min_samples_leaf and depth < max_depth:
            window = node * 7919 % (len(column_flags) - column_count)
            for column in range(column_count):
                if column_flags[window + column]:
                    low, mode, high = first_bin[column], mode_bin[column], first_bin[column + 1] - 1
                    gain, last_bin = _find_best_split(
                        sums, low, mode, high, single_output, min_samples_leaf, reg_lambda
                    )
                    if gain > best_gain:
                        best_gain, best_column, best_bin = gain, column, last_bin
        needs_histogram = best_column >= 0
        if not needs_histogram:
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = 0, 255, node
            top -= 1
            continue

        middle, right_count, left_max, right_min = start, 0, 0, 255
        values, threshold = codes[best_column], last_code[best_bin]
        for i in range(start, end):
            row = rows[np.uint64(i)]
            code = int(np.int64(values[row]))
            right = int(code > threshold)
            rows[np.uint64(middle)] = row_buffer[np.uint64(right_count)] = row
            middle += 1 - right
            right_count += right
            left_max = max(left_max, code * (1 - right))
            right_min = min(right_min, code + 255 * (1 - right))
        for i in range(right_count):
            rows[np.uint64(middle + i)] = row_buffer[i]

        nodes[node, 0], nodes[node, 1] = best_column, (left_max + right_min - 1) // 2
        nodes[node, 2] = node_count
        column_gains[best_column] += best_gain
        left = top + (middle - start < right_count)
        other = 2 * top + 1 - left
        stack[left, 0], stack[left, 1], stack[left, 2] = node_count, start, middle
        stack[other, 0], stack[other, 1], stack[other, 2] = node_count + 1, middle, end
        stack[left, 3] = stack[other, 3] = depth + 1
        top += 1
        node_count += 2
    return node_count


@inlined
def _find_best_split(
    sums: Floats,
    low: int,
    mode: int,
    high: int,
    single_output: bool,
    min_samples_leaf: int,
    reg_lambda: float,
) -> tuple[float, int]:
    """Return the largest second-order gain of a split in one column, and its last left bin.

    The mode's bin has no sums, so the scan approaches it from both ends.
    """
    total = len(sums) - 1
    min_count, damping = np.float32(min_samples_leaf), np.float32(reg_lambda)
    max_count, hessian = sums[total, COUNT] - min_count, sums[total, HESSIAN] + damping
    t0, t1, t2 = sums[total, 2], sums[total, 3], sums[total, 4]
    t3, t4, t5 = sums[total, 5], sums[total, 6], sums[total, 7]
    best_score, best_bin = np.float32(0), 0
    for side in range(2):
        n = h = g0 = g1 = g2 = g3 = g4 = g5 = np.float32(0)
        for step in range(high - mode if side else mode - low):
            b = np.uint64(high - step if side else low + step)
            n += sums[b, COUNT]
            if n > max_count:
                break
            h += sums[b, HESSIAN]
            g0 += sums[b, 2]
            near, far = g0 * g0, (t0 - g0) * (t0 - g0)
            if not single_output:
                g1, g2, g3 = g1 + sums[b, 3], g2 + sums[b, 4], g3 + sums[b, 5]
                g4, g5 = g4 + sums[b, 6], g5 + sums[b, 7]
                r1, r2, r3, r4, r5 = t1 - g1, t2 - g2, t3 - g3, t4 - g4, t5 - g5
                near += g1 * g1 + g2 * g2 + g3 * g3 + g4 * g4 + g5 * g5
                far += r1 * r1 + r2 * r2 + r3 * r3 + r4 * r4 + r5 * r5
            inner, outer = max(h + damping, damping), max(hessian - h, damping)
            score = (near * outer + far * inner) / (inner * outer)
            if score > best_score and n >= min_count:
                best_score, best_bin = score, int(np.int64(b) - side)
    unsplit = t0 * t0 + t1 * t1 + t2 * t2 + t3 * t3 + t4 * t4 + t5 * t5
    return best_score - unsplit / max(hessian, damping), best_bin


@compiled
def sample_rows(
    residuals: Floats,
    weight: Floats,
    priority: Floats,
    rate: float,
    uniform_draws: Floats,
    directions: Floats,
    unit_hessian: bool,
    stats: Floats,
    rows: Indices,
) -> int:
    """Draw rows with probability `rate * priority`, fill their `stats`, and return their count.

    Dividing by the inclusion probability keeps the histograms unbiased.
    """
    count, factor, one = 0, np.float32(rate), np.float32(1)
    for row in range(len(priority)):
        rows[np.uint64(count)] = row
        count += uniform_draws[row] < factor * priority[row]
    for i in range(count):
        index = rows[i]
        scale, hessian = weight[index] / min(factor * priority[index], one), np.float32(0)
        for lane in range(LANES):
            stats[index, lane] = 0
        for output in range(residuals.shape[1]):
            residual = residuals[index, output]
            hessian += abs(residual) * (one - abs(residual))
            for lane in range(LANES):
                stats[index, lane] += scale * residual * directions[output, lane]
        stats[index, HESSIAN] = scale if unit_hessian else scale * hessian
        stats[index, COUNT] = 1
    return count
