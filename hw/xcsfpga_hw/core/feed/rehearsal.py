"""Rehearsal: a stream's window, in the feeder's table."""

from typing import Annotated, Any

from amaranth import Array, Module, Mux, Signal, signed
from amaranth.lib.wiring import In

from xcsfpga.formats import (
    CLASS_SLACK,
    COUNT_BITS,
    COUNT_MAX,
    LOSS_BITS,
    LOSS_FRACTION,
    LOT_BITS,
    LOT_SHIFT,
    MAX_IMBALANCE,
    PAYOFF_BITS,
    RECENT_SHIFT,
    RISE_SHIFT,
    ROWS_AFTER_DRIFT,
    USUAL_SHIFT,
    WEIGHT_SHIFT,
)
from xcsfpga_hw.core.records import Example, Forecast, Recall, Sample
from xcsfpga_hw.lib.arithmetic import mask_up_to
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    FlowIn,
    Output,
    Setting,
    Sink,
    Source,
    Unit,
    load_csrs,
)

# From a draw to its verdict: its place, three cycles in the table, its label, and five stages.
WEIGHING = 10


class Rehearsal(Unit):
    """Stores each sample in the window, scores its prediction, and chooses the rows of its steps.

    Samples pass through the feeder's table, so this unit handles only their places and labels.

    In: `samples`, which it is offered while it is `active`; `row`, the table's row at `place`;
    `forecasts`, which answer its own query while it is `predicting`; `drained`, while the core is
    idle; `forget`, which empties the window.
    Out: `store`, to write the sample at `place`; `recall`, to send that row into the core;
    `drawing`, to advance `sample_rng`; `busy`.
    Latency: a prediction, 6 cycles a class and about 40 more. Throughput: a draw every 12 cycles.
    """

    last_action: Setting
    frozen: Setting
    rehearsals: Setting
    window_limit: Setting
    imbalance: Setting
    sample_rng: Setting
    window_rows: Csr
    window_end: Csr
    scored: Csr
    recent_loss: Csr
    usual_loss: Csr
    class_counts: Csr
    samples: Sink[Sample]
    row: Annotated[Example, In, None]
    forecasts: FlowIn[Forecast]
    drained: FlagIn
    forget: FlagIn
    active: FlagOut
    place: Output
    store: FlagOut
    recall: Source[Recall]
    drawing: FlagOut
    predicting: FlagOut
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rows, end, packed = self.window_rows.value, self.window_end.value, self.class_counts.value
        counts = Array(packed[low : low + COUNT_BITS] for low in range(0, len(packed), COUNT_BITS))
        regressing = Stage(m, {}).then(one=~self.last_action.any()).one
        m.d.sync += self.active.eq(self.rehearsals.any() & ~self.frozen)

        label, age, lot = Signal.like(self.last_action), Signal(len(end)), Signal(LOT_BITS)
        most, lightest = Signal(COUNT_BITS), Signal(range(MAX_IMBALANCE << COUNT_BITS))

        def later(name: str, value: Any) -> Any:
            return getattr(Stage(m, {}).then(**{name: value}), name)

        # Each of these settles a cycle after the one before.
        count = later("count", counts[label])
        twice, once = Mux(self.imbalance[1], count << 1, 0), Mux(self.imbalance != 2, count, 0)
        scaled = later("scaled", (twice + once)[: len(lightest)])
        cost = later("cost", Mux(scaled > most, most, scaled[:COUNT_BITS]))
        share = later("product", lot * cost)[LOT_BITS:]
        lucky = (share < lightest) | (share < most[WEIGHT_SHIFT:])
        chosen = later("chosen", lucky & count.any() & (age < rows))
        mask = later("mask", mask_up_to(later("oldest", (rows - 1)[: len(end)])))

        left, halving, timer = Signal.like(self.rehearsals), Signal(), Signal(WEIGHING + 1)
        m.d.sync += timer.eq(timer << 1)

        def start(state: str) -> None:
            """Bit n of the timer is set n cycles into that state."""
            m.d.sync += timer.eq(1)
            m.next = state

        with m.FSM() as fsm:
            with m.State("WAIT"), m.If(self.samples.valid):
                m.d.sync += label.eq(Mux(regressing, 0, self.samples.payload.label))
                start("ADMIT")
            with m.State("ADMIT"), m.If(timer[1]):
                m.d.sync += [self.place.eq(end), self.store.eq(count.any())]
                m.d.sync += halving.eq(count == COUNT_MAX)
                m.next = "STORE"
            with m.State("STORE"):
                m.d.comb += self.samples.ready.eq(1)
                m.d.sync += [self.store.eq(0), left.eq(self.rehearsals)]
                m.d.sync += [label.eq(0), most.eq(0), lightest.eq(-1)]
                m.next = "WAIT"
                with m.If(self.store):
                    m.next = "GROW"
            with m.State("GROW"):
                m.d.sync += end.eq(end + 1)
                with m.If(~later("full", rows == self.window_limit)):
                    m.d.sync += rows.eq(rows + 1)
                start("COUNT")
            with m.State("COUNT"):
                kept = Mux(halving, count[1:] + count[0], count)
                counted = later("counted", (kept + (label == self.row.label))[:COUNT_BITS])
                with m.If(timer[2] & self.imbalance.any()):
                    m.d.sync += counts[label].eq(counted)
                with m.If(timer[5]):
                    with m.If(count > most):
                        m.d.sync += most.eq(count)
                    with m.If((scaled < lightest) & count.any()):
                        m.d.sync += lightest.eq(scaled)
                    m.d.sync += label.eq(label + 1)
                    start("COUNT")
                    with m.If(label == self.last_action):
                        m.next = "DRAIN"
            with m.State("DRAIN"), m.If(self.drained):
                m.d.sync += self.predicting.eq(1)
                m.next = "ASK"
            with m.State("ASK"):
                m.d.comb += self.recall.valid.eq(1)
                with m.If(self.recall.ready):
                    m.next = "SCORE"
            with m.State("SCORE"), m.If(~self.predicting):
                m.next = "STEP"
            with m.State("STEP"):
                m.d.comb += self.recall.valid.eq(1)
                with m.If(self.recall.ready):
                    m.d.sync += left.eq(left - 1)
                    m.next = "DRAW"
                    with m.If(left == 0):
                        m.next = "WAIT"
            with m.State("DRAW"):
                m.d.sync += [age.eq(self.sample_rng & mask), lot.eq(self.sample_rng[LOT_SHIFT:])]
                start("WEIGH")
            with m.State("WEIGH"):
                m.d.sync += [
                    self.place.eq(end + ~age),
                    label.eq(Mux(regressing, 0, self.row.label)),
                ]
                with m.If(timer[WEIGHING]):
                    m.next = "DRAW"
                    with m.If(chosen):
                        m.next = "STEP"
        m.d.sync += self.drawing.eq(fsm.ongoing("DRAW"))
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("WAIT")),
            self.recall.payload.predict.eq(self.predicting),
        ]

        self._follow_loss(m, regressing)
        with m.If(self.forget):
            m.d.sync += rows.eq(0)
        load_csrs(m, self.window_rows, self.window_end, self.class_counts)
        load_csrs(m, self.scored, self.recent_loss, self.usual_loss)
        return m

    def _follow_loss(self, m: Module, regressing: Any) -> None:
        """The two averages change places twice, so that they can share one datapath."""
        rows, scored, forecast = self.window_rows.value, self.scored.value, self.forecasts.payload
        recent, usual = self.recent_loss.value, self.usual_loss.value
        error, gap = Signal(PAYOFF_BITS + 1), Signal(signed(LOSS_BITS + 1))
        shifts, second = Signal(range(USUAL_SHIFT + 1)), Signal()
        loss = error[:-1] ^ error[-1].replicate(PAYOFF_BITS)
        slack = Mux(regressing, 0, CLASS_SLACK)
        rise = Stage(m, {}).then(rise=usual[LOSS_FRACTION + RISE_SHIFT :] + slack)
        limit = rise.then(limit=usual[LOSS_FRACTION:] + rise.rise)
        drifted = limit.then(drifted=recent[LOSS_FRACTION:] > limit.limit).drifted

        with m.FSM():
            with m.State("LISTEN"), m.If(self.predicting & self.forecasts.valid & forecast.last):
                wrong = ~forecast.matched | (forecast.action != self.row.label)
                difference = forecast.payoff - self.row.reward
                m.d.sync += error.eq(Mux(regressing, difference, wrong << PAYOFF_BITS))
                m.next = "SUBTRACT"
            with m.State("SUBTRACT"):
                m.d.sync += [gap.eq((loss << LOSS_FRACTION) - recent), shifts.eq(0)]
                m.next = "SHIFT"
            with m.State("SHIFT"):
                with m.If(
                    mask_up_to(scored).bit_select(shifts, 1) & (second | (shifts != RECENT_SHIFT))
                ):
                    m.d.sync += [gap.eq(gap >> 1), shifts.eq(shifts + 1)]
                with m.Else():
                    m.next = "ADD"
            with m.State("ADD"):
                m.d.sync += [
                    recent.eq(usual),
                    usual.eq(recent + gap),
                    second.eq(~second),
                    shifts.eq(0),
                ]
                m.next = "SUBTRACT"
                with m.If(second):
                    m.next = "SETTLE"
            with m.State("SETTLE"):
                m.d.sync += shifts.eq(shifts + 1)
                with m.If(shifts[1]):
                    m.next = "JUDGE"
            with m.State("JUDGE"):
                m.d.sync += [self.predicting.eq(0), scored.eq(scored + ~scored.all())]
                with m.If(drifted):
                    m.d.sync += scored.eq(ROWS_AFTER_DRIFT)
                    with m.If(rows >= ROWS_AFTER_DRIFT):
                        m.d.sync += rows.eq(ROWS_AFTER_DRIFT)
                m.next = "LISTEN"
