"""Each rule's record on the training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words, pack_rows, unpack_rows
from xcsfpga.reference.compiled import allocating, count_ones, trailing_zeros
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import condition_words
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

BATCH_ROWS = 8192


def counted(rules: RuleSet, samples: Samples, class_counts: Sequence[int] = ()) -> RuleSet:
    """With each rule's record on these rows. The commonest unmatched class becomes the fallback.

    If the rows are a sample, `class_counts` says how many of each class they stand for.
    """
    care, value = condition_words(rules.rules, rules.inputs)
    # Points predict nothing alone, so a rule's error is then that of the sum on its rows.
    summed = bool(rules.scale) and rules.adds_points
    own = [(rule.radius, 0 if summed else rule.payoff) for rule in rules.rules]
    numbers = np.array(own, np.int32).reshape(-1, 2)
    counts, errors = np.zeros((len(rules) + 1, rules.actions), np.int64), np.zeros(len(rules) + 1)
    for start in range(0, len(samples.labels), BATCH_ROWS):
        situations, labels = samples.take(
            np.arange(start, min(start + BATCH_ROWS, len(samples[1])))
        )
        if summed:
            labels = labels - predict(rules, situations).payoffs[:, 0]
        _count(
            (care, value, numbers, isinstance(rules.aggregation, FirstMatch)),
            (situations, pack_rows(unpack_rows(situations, rules.inputs).T)),
            labels.astype(np.int32),
            counts,
            errors,
        )
    sampled = np.bincount(rules.class_of(samples.labels), minlength=rules.actions)
    totals = np.array(class_counts) if len(class_counts) else sampled
    *matched, unmatched = np.rint(counts * (totals / np.maximum(sampled, 1))).astype(int).tolist()
    if rules.scale:
        fallback, correct = rules.fallback, []
        mean_errors = (errors / np.maximum(counts[:, 0], 1))[:-1].tolist()
    else:
        fallback, mean_errors = int(np.argmax(unmatched if any(unmatched) else totals)), []
        correct = [row[rule.action] for row, rule in zip(matched, rules.rules, strict=True)]
    return replace(
        rules,
        fallback=fallback,
        support=tuple(map(sum, matched)),
        correct=tuple(correct),
        errors=tuple(mean_errors),
        unmatched=tuple(unmatched),
        class_counts=tuple(totals.tolist()),
    )


@allocating
def _count(
    rules: tuple[Words, Words, Integers, bool],
    rows: tuple[Words, Words],
    labels: Integers,
    counts: NDArray[np.int64],
    errors: NDArray[np.float64],
) -> None:
    """Add to counts[rule, class], and with one class to each rule's sum of absolute errors.

    The rows come as situations, and again as the set of rows that passes each cut. The last line
    of `counts` is for the rows that no rule matches.
    """
    (care, value, numbers, first_only), (situations, passing) = rules, rows
    taken, matching = np.zeros_like(passing[0]), np.empty_like(passing[0])
    for rule in range(len(care) + 1):
        matching[:] = ~np.uint64(0)
        if rule == len(care) or first_only:
            matching ^= taken
        if rule < len(care) and numbers[rule, 0]:
            _keep_within(matching, situations, care[rule], value[rule], numbers[rule, 0])
        elif rule < len(care):
            _keep_passing(matching, passing, care[rule], value[rule])
        for word in range(len(matching)):
            left = matching[word]
            taken[word] |= left
            while left:
                row = 64 * word + trailing_zeros(left)
                if row >= len(labels):
                    break
                left &= left - np.uint64(1)
                counts[rule, labels[row] if counts.shape[1] > 1 else 0] += 1
                errors[rule] += abs(labels[row] - numbers[rule, 1]) if rule < len(care) else 0


@allocating
def _keep_passing(rows: Words, passing: Words, care: Words, value: Words) -> None:
    for word in range(len(care)):
        tests = care[word]
        while tests:
            bit = trailing_zeros(tests)
            tests &= tests - np.uint64(1)
            flip = (value[word] >> np.uint64(bit) & np.uint64(1)) - np.uint64(1)
            for at in range(len(rows)):
                rows[at] &= passing[64 * word + bit, at] ^ flip


@allocating
def _keep_within(rows: Words, situations: Words, care: Words, value: Words, radius: int) -> None:
    for row in range(len(situations)):
        failed = 0
        for word in range(len(care)):
            failed += count_ones((situations[row, word] & care[word]) ^ value[word])
        rows[row >> 6] &= ~(np.uint64(failed > radius) << np.uint64(row & 63))
