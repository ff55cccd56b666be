"""What the core's units pass to each other.

A set of rules travels as one item for each rule and then one with `end` set, whose other fields
mean nothing unless its record says so. Where there are two shards, each has its own flow.
"""

from xcsfpga_hw.lib.ports import Flag, Number, Record

# The core's own ports.


class Situation(Record):
    situation: Number


class Labelled(Situation):
    label: Number


class Example(Labelled):
    reward: Number  # in place of the label, where there is one action


class Sample(Labelled):
    predict: Flag
    directed: Flag
    reward: Number


class Payoff(Record):
    payoff: Number
    last: Flag


class Forecast(Payoff):
    action: Number
    matched: Flag


class Count(Record):
    count: Number


class TableRow(Labelled, Count):
    reward: Number


class Recall(Record):
    predict: Flag


class Observation(Situation):
    reward: Number
    phase: Number
    negative: Flag  # the reward's sign, in two's complement


class Slot(Record):
    slot: Number


class Condition(Record):
    care: Number
    value: Number
    action: Number


class Rule(Condition):
    prediction: Number
    error: Number
    fitness: Number
    experience: Number
    set_size: Number
    time_stamp: Number
    numerosity: Number
    occupied: Flag


class Child(Record):
    child_slot: Number
    child_is_new: Flag
    join_time: Number


class Replacement(Record):
    replaces: Number


class PendingEntry(Replacement, Child): ...


class MicroRow(Rule):
    micro_slot: Number


class Guide(Record):
    guide: Number


class GuideCount(Guide, Slot): ...


class Row(Guide, PendingEntry, MicroRow):
    """`protocol.Features.row_fields`."""


# A step, as each stage adds to it.


class Query(Situation):
    action: Number


class Step(Query):
    """A learning step, or one action's part of a prediction, the `last` or not."""

    reward: Number
    child_action: Number
    mutated: Flag  # the children's action is not the step's
    directed: Flag
    predict: Flag
    last: Flag


class CommittedStep(Step):
    time_stamp: Number
    full: Flag
    freed: Number  # how many slots the step's deletions have emptied
    freed_0: Number
    freed_1: Number


class Span(Record):
    """A set's place in `ActionSets`."""

    first: Number
    stop: Number


class Verdict(Record):
    due: Flag  # the GA runs
    covering: Flag  # the set is empty
    set_size: Number


class Summary(Verdict, Span):
    safe: Number  # a step by points that is not weak, and so changes no rule


class UpdatedStep(Summary, CommittedStep): ...


class Stamps(Record):
    action: Number
    time_stamp: Number


class SetToStamp(Stamps, Span): ...


class Stamping(Record):
    """How far a set's time stamps have been written."""

    action: Number
    stamped_below: Number  # 0 between sets
    done: Flag  # a pulse


class Correction(Record):
    """How a weak step changes points."""

    rival: Number
    regressing: Flag
    change: Number  # a regressor's
    falling: Flag  # its error is negative


class Parents(Record):
    parent_0: Number
    parent_1: Number
    could_subsume_0: Flag
    could_subsume_1: Flag
    experienced_0: Number
    experienced_1: Number
    fitness: Number  # the children's
    log_error: Number


class SelectedStep(Parents, UpdatedStep): ...


class MaskedStep(SelectedStep):
    mask_0: Number
    mask_1: Number
    swap: Number


class Mating(Record):
    care_0: Number
    care_1: Number
    experienced_0: Number
    experienced_1: Number
    covering: Flag


class BredStep(Verdict):
    situation: Number
    action: Number  # the children's, as are all the fields down to `care_1`
    reward: Number
    error: Number
    fitness: Number
    time_stamp: Number
    care_0: Number
    care_1: Number
    twins: Flag
    merged_0: Flag
    merged_1: Flag
    merge_slot_0: Number
    merge_slot_1: Number
    freed: Number
    freed_0: Number
    freed_1: Number


# Sets.


class Hit(Slot):
    end: Flag


class SetRead(Hit):
    searched_only: Flag  # of the children's action, where that is not the step's; on `end` too


class UpdateRead(SetRead):
    predict: Flag  # by points; on `end` too


class RuleToUpdate(SetRead):
    wrong: Number  # supervised, and not of the label's class; never on `end`
    action: Number
    numerosity: Number
    prediction: Number
    error: Number
    experience: Number
    time_stamp: Number


class Addend(Record):
    end: Flag
    predict: Flag  # on `end` too
    wrong: Number
    action: Number
    fitness: Number  # its points


class Accuracy(Record):
    end: Flag
    penalty: Number
    log_numerosity: Number


class Listed(Hit):
    wrong: Number


class Member(Listed):
    """What the first pass over a set leaves for the second."""

    log_error: Number  # with points, its action
    enters: Number  # a bit for each tournament; for roulette, lg numerosity
    could_subsume: Flag
    experienced: Flag  # above θ_del
    penalty: Number  # only where there is no multiplier to work it out again


class UpdatedMember(Member, SetRead): ...


class RuleToShare(Member):
    fitness: Number
    set_size: Number


class Totals(Record):
    log_sum: Number
    set_size: Number


class Candidate(Member):
    fitness: Number


class PredictionRead(Hit):
    last: Flag  # on `end` too


class Voter(Condition, PredictionRead):
    numerosity: Number
    prediction: Number
    fitness: Number
    experience: Number


# Reads and writes of single rules.


class Index(Record):
    index: Number


class WindowRead(Index):
    last: Flag  # of its window
    full: Flag


class VoteRead(Slot, WindowRead): ...


class Vote(VoteRead):
    fitness: Number
    set_size: Number
    experienced: Flag


class MicroClassifier(Slot, Index): ...


class Numerosity(Slot):
    numerosity: Number


class Care(Record):
    care: Number


class Parent(Care, Slot): ...


class RuleToCompare(Care, Hit): ...


class Estimates(Slot):
    action: Number  # unchanged, but it may share their memory
    prediction: Number
    error: Number
    experience: Number


class Share(Slot):
    fitness: Number
    set_size: Number
    experienced: Flag


class Stamp(Slot):
    time_stamp: Number


class Edit(Condition, Slot):
    occupied: Flag
    fresh: Flag  # the slot is above all that are in use
    any_action: Flag


class SlotWrite(Rule, Slot):
    fresh: Flag
    experienced: Flag


class Page(Record):
    lanes: Number
    page: Number
    last: Flag
