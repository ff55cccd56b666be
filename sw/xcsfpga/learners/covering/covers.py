"""Covering (Zhang and Zhang 1999) and its boosted ensemble, on points that lie on one sphere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.encoding.sampling import FEWEST_OF_A_CLASS, SAMPLE_ROWS
from xcsfpga.learners.covering import refinement

Points = NDArray[np.float64]
# Points this close, as a share of the squared radius, cannot be told apart.
SAME_POINT = 1e-12
# Depths this close, as the same share, are equal. Otherwise rounding would choose between them.
SAME_DEPTH = 1e-13
BATCH_CELLS = 1 << 18
VOTES_PER_NAT = 30
# Passes over a long table that refine the ensemble's first member. Later members get one each.
PASSES = 3
# A model is shared more widely than its table, so a centre blends at least this many points.
BLENDED = 3
# And it keeps at least this share of the way from any one of them to their mean.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Cover:
    """The points x with <centre, x> above the threshold."""

    centre: tuple[float, ...]
    threshold: float
    label: int


@dataclass(frozen=True)
class Member:
    covers: tuple[Cover, ...]
    vote: int = 1
    tie: float = 0  # depths that differ by no more than this are equal

    @classmethod
    def of(cls, covers: tuple[Cover, ...], binary: bool) -> Self:
        square = sum(at * at for at in covers[0].centre)
        return cls(covers, tie=0 if binary else float(f"{SAME_DEPTH * square:.0e}"))

    def nearest(self, points: Points) -> tuple[Integers, NDArray[np.bool_]]:
        """The label of each point's deepest or else nearest cover, and whether it is inside."""
        centres = np.array([cover.centre for cover in self.covers]).T
        thresholds = np.array([cover.threshold for cover in self.covers])
        best, inside = np.empty(len(points), int), np.empty(len(points), bool)
        batch = max(BATCH_CELLS // len(thresholds), 16)
        for rows in (slice(start, start + batch) for start in range(0, len(points), batch)):
            depths = points[rows] @ centres
            depths -= thresholds
            greatest = depths.max(axis=1)
            best[rows] = (depths >= greatest[:, None] - self.tie).argmax(axis=1)
            inside[rows] = greatest > self.tie
        return np.array([cover.label for cover in self.covers], np.int32)[best], inside


def first_member(
    points: Points, labels: Integers, binary: bool, shift: bool, random: np.random.RandomState
) -> Member:
    """Covering costs rows times covers, so a long table's covers are found on a sample."""
    distinct, commonest, which = _distinct(points, labels)
    if len(distinct) <= SAMPLE_ROWS:
        return Member.of(_find_covers(distinct, commonest, binary, shift, random), binary)
    # In the order in which shuffled rows bring them up, so that common points come first.
    order = np.argsort(np.unique(random.permutation(which), return_index=True)[1])
    sample = _sample(order, commonest)
    covers = _find_covers(distinct[sample], commonest[sample], binary, shift, random)
    return _refined(covers, points, labels, binary, PASSES, random)


def _sample(order: NDArray[np.intp], labels: Integers) -> NDArray[np.intp]:
    """The first rows in this order, and enough more to keep the rare classes."""
    rare = (order[labels[order] == label][:FEWEST_OF_A_CLASS] for label in np.unique(labels))
    return np.unique(np.concatenate([order[:SAMPLE_ROWS], *rare]))


def _refined(
    covers: tuple[Cover, ...],
    points: Points,
    labels: Integers,
    binary: bool,
    passes: int,
    random: np.random.RandomState,
) -> Member:
    """The covers after all the rows have moved them, unless that made them worse."""
    centres, thresholds, classes = (
        np.array([getattr(cover, part) for cover in covers])
        for part in ("centre", "threshold", "label")
    )
    moved = refinement.refine(centres, thresholds, classes, points, labels, binary, passes, random)
    refined = tuple(
        Cover(tuple(centre.tolist()), float(threshold), cover.label)
        for centre, threshold, cover in zip(*moved, covers, strict=True)
    )
    rows = random.permutation(len(labels))[:SAMPLE_ROWS]
    return max(
        (Member.of(each, binary) for each in (covers, refined)),
        key=lambda member: np.count_nonzero(member.nearest(points[rows])[0] == labels[rows]),
    )


def _distinct(points: Points, labels: Integers) -> tuple[Points, Integers, NDArray[np.intp]]:
    """The distinct points, each one's commonest label, and which of them each row is."""
    points, which = np.unique(points, axis=0, return_inverse=True)
    votes = np.zeros((len(points), labels.max() + 1), int)
    np.add.at(votes, (which.ravel(), labels), 1)
    return points, votes.argmax(axis=1).astype(np.int32), which.ravel()


def _find_covers(
    points: Points, labels: Integers, binary: bool, shift: bool, random: np.random.RandomState
) -> tuple[Cover, ...]:
    """Cover every one of these distinct points."""
    covers = []
    # A vote on bits can give back one of the voters. That tells nothing if most patterns are rows.
    sparse = binary and 4 * len(points) < 2 ** points.shape[1]
    taken = {point.tobytes() for point in points} if sparse else set()
    for label in np.unique(labels).tolist():
        own, others = random.permutation(points[labels == label]), points[labels != label]
        uncovered = own
        while len(uncovered):
            point = uncovered[0]
            for centre in _centres_near(point, own, others, binary, random):
                if centre is point or centre.tobytes() not in taken:
                    threshold, inside = _cover(centre, uncovered, others, binary)
                    if inside[0]:
                        break
            while shift and inside.sum() >= BLENDED:
                moved = _mean(uncovered[inside], centre, binary)
                wider, more = _cover(moved, uncovered, others, binary)
                if more.sum() <= inside.sum() or moved.tobytes() in taken:
                    break
                centre, threshold, inside = moved, wider, more
            if inside.any():
                covers.append(Cover(tuple(centre.tolist()), threshold, label))
            # A point too close to another class's to be parted from it is given up.
            uncovered = uncovered[~inside] if inside.any() else uncovered[1:]
    return tuple(covers) or (Cover(tuple(centre.tolist()), 0, int(labels[0])),)


def _centres_near(
    point: Points, own: Points, others: Points, binary: bool, random: np.random.RandomState
) -> Iterator[Points]:
    """The mean of the point and its nearest neighbours, and then centres ever nearer the point.

    The steps are random, so that a centre does not tell how far away the point is.
    """
    group = _nearest(point, own, BLENDED)
    if len(group) < BLENDED:
        group = np.vstack([group, _nearest(point, others, BLENDED - len(group))])
    mean, share = _mean(group, point, binary), 1.0
    while share > LEAST_SHARE:
        if binary:
            yield np.where(random.rand(len(point)) < share, mean, point)
        else:
            yield _mean(np.array([share * mean, (1 - share) * point]), point, binary)
        share *= random.uniform(0.5, 0.9)
    if binary:
        # Then the patterns one bit away, first by the bits in which a neighbour differs.
        for bit in np.argsort(random.rand(len(point)) - (group != point).any(axis=0)):
            yield np.where(np.arange(len(point)) == bit, -point, point)
        # With other classes on every side, no other ball holds this pattern.
        yield point


def _nearest(point: Points, points: Points, count: int) -> Points:
    return (
        points
        if len(points) <= count
        else points[np.argpartition(-(points @ point), count)[:count]]
    )


def _cover(
    centre: Points, own: Points, others: Points, binary: bool
) -> tuple[float, NDArray[np.bool_]]:
    square, products = float(centre @ centre), own @ centre
    foreign = float((others @ centre).max(initial=-square - (2 if binary else square)))
    inside = products > foreign + SAME_POINT * square
    threshold = (foreign + float(products[inside].min(initial=square))) / 2
    if binary:
        # Midway between two Hamming distances, so that a whole radius says the same.
        threshold = square - 2 * math.ceil((square - threshold) / 2) + 1
    return threshold, inside


def _mean(points: Points, centre: Points, binary: bool) -> Points:
    total: Points = points.sum(axis=0)
    if binary:
        return np.where(total == 0, centre, np.sign(total))
    length = float(np.linalg.norm(total))
    return total * float(np.linalg.norm(centre)) / length if length else centre


def further_members(
    points: Points, labels: Integers, binary: bool, shift: bool, random: np.random.RandomState
) -> Iterator[Member]:
    """Boosted members. Those of a long table also start from a sample."""
    if len(labels) <= SAMPLE_ROWS:
        return _boost(points, labels, binary, shift, random)
    rows = _sample(random.permutation(len(labels)), labels)
    return (
        replace(_refined(member.covers, points, labels, binary, 1, random), vote=member.vote)
        for member in _boost(points[rows], labels[rows], binary, shift, random)
    )


def _boost(
    points: Points, labels: Integers, binary: bool, shift: bool, random: np.random.RandomState
) -> Iterator[Member]:
    """AdaBoost.M1 by resampling, since covers fit any weighted sample exactly."""
    weights = even = np.full(len(labels), 1 / len(labels))
    while True:
        rows = random.choice(len(labels), len(labels), p=weights)
        distinct, commonest, _ = _distinct(points[rows], labels[rows])
        member = Member.of(_find_covers(distinct, commonest, binary, shift, random), binary)
        wrong = member.nearest(points)[0] != labels
        error = min(max(float(weights[wrong].sum()), 0.5 / len(labels), 1e-4), 0.5)
        odds = (1 - error) / error
        yield replace(member, vote=max(round(VOTES_PER_NAT * math.log(odds)), 1))
        weights = np.where(wrong, weights * odds, weights) if wrong.any() and odds > 1 else even
        weights = weights / weights.sum()


def decide(
    members: tuple[Member, ...], points: Points, classes: int
) -> tuple[Integers, NDArray[np.bool_]]:
    """The first member decides the points in its covers. All vote on the rejected ones."""
    actions, inside = members[0].nearest(points)
    actions[~inside] = count_votes(members, points[~inside], classes).argmax(axis=1)
    return actions, inside


def count_votes(members: tuple[Member, ...], points: Points, classes: int) -> NDArray[np.int_]:
    votes = np.zeros((len(points), classes), int)
    for member in members:
        votes[np.arange(len(points)), member.nearest(points)[0]] += member.vote
    return votes
