"""One population on one of a board's cores."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from xcsfpga import protocol
from xcsfpga.bits import Words
from xcsfpga.devices.base import Feed, Learner, Policy, Predictions, Residence, Sampler
from xcsfpga.devices.connection import Connection
from xcsfpga.devices.serial import requests
from xcsfpga.devices.serial.link import Request
from xcsfpga.errors import InputError, LinkError
from xcsfpga.formats import PENDING_ENTRIES, SAMPLE_RNG_BITS, Phase
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import UNMATCHED, Opcode, SourceKind
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, pending_entries

# Steps in one RUN request: enough that the requests in flight outlast a USB round trip, and few
# enough that even a simulated board answers each before the time-out.
STEPS_A_RUN = 512
STREAM_BATCH = 1 << 15


class BoardLearner(Learner):
    """It sends nothing until it is told to `load`. With a `residence`, the core has it already."""

    def __init__(
        self,
        board: Connection,
        core: int,
        state: LearnerState,
        sampler: Sampler | Policy | None = None,
        residence: Residence | None = None,
    ) -> None:
        self._board, self.core = board, core
        self._link, self._features = board.link, board.features
        self._steps_a_run = STEPS_A_RUN * min(board.cores, 4)
        self._origin, self._sampler = state, sampler
        self._tag, self._steps = residence[:2] if residence else (_new_tag(), state.steps)
        self._rng = sampler.rng if isinstance(sampler, Sampler) else 0
        self._window = state.window.latest(state.parameters.window)
        self._rehearsing = sampler is None and state.parameters.rehearsing

    @property
    def residence(self) -> Residence:
        return Residence(self._tag, self._steps, streaming=self._sampler is None)

    def load(self, held: Mapping[str, int] | None = None) -> None:
        """If the core has the rules already, `held` are its registers, and the rest is sent."""
        state, sampler, table = self._origin, self._sampler, list[Request]()
        self._tag = _new_tag()
        more = {"load_tag": self._tag}
        if held:
            more |= {name: held[name] for name in ("pending_head", "pending_tail")}
        if isinstance(sampler, Policy):
            more |= vars(sampler)
        elif sampler:
            source, feeds = sampler.source, self._board.feeds_for(sampler.source)
            self.feed = sampler.feed or feeds[0]
            if self.feed not in feeds:
                raise InputError(
                    f"{self._board.name} cannot run {source.name} with the feed {self.feed}. "
                    f"Choose {' or '.join(feeds)}."
                )
            more |= {
                "sample_rng": sampler.rng % 2**SAMPLE_RNG_BITS,
                "source_kind": source.kind or 0,
            }
            more["source_size"] = source.size if self.feed == Feed.GENERATOR else 0
            if self.feed == Feed.REPLAY:
                more |= {"source_kind": SourceKind.TABLE, "source_size": source.replay_rows - 1}
                table = list(self._table_requests(source.replayed(sampler.rng)))
        if not self._rehearsing:
            state = state.without_window()
        self._board.restore(
            self.core, requests.stream_dump(self._features, state, not held, **more)
        )
        self._link.call(*table)

    def _table_requests(self, rows: Samples, place: int = 0) -> Iterator[Request]:
        shape = self._origin
        return requests.sample_requests(
            Opcode.WRITE_TABLE, self.core, shape, *rows, first_row=place
        )

    def step_requests(self, steps: int) -> Iterator[Request]:
        assert isinstance(self._sampler, Sampler)
        source = self._sampler.source
        if self.feed == Feed.STREAM:
            for _, count in requests.spans(steps, STREAM_BATCH):
                samples, self._rng = source.draw(self._rng, count)
                yield from self._learn_requests(samples)
            return
        for stretch, place, rows in source.stretches(self._rng, steps):
            for _, count in requests.spans(stretch, self._steps_a_run):
                yield Request(Opcode.RUN, self.core, count=count)
            if rows:
                yield from self._table_requests(rows, place)
        self._steps, self._rng = self._steps + steps, source.rng_after(self._rng, steps, 0)

    def _learn_requests(self, samples: Samples) -> Iterator[Request]:
        self._steps += len(samples.labels)
        return requests.sample_requests(Opcode.LEARN, self.core, self._origin, *samples)

    def learn(self, samples: Samples) -> None:
        self._link.call(*self._stream_requests(samples))

    def learn_as(self, samples: Samples, expected: Mapping[str, int]) -> None:
        """Learn these rows, which must leave these registers. One round trip does both."""
        reading = requests.read_registers(self._features, self.core)
        packed = self._link.call(*self._stream_requests(samples), reading)
        registers = protocol.unpack(self._features.register_fields, packed)
        if wrong := [name for name, value in expected.items() if registers[name] != value]:
            raise LinkError(
                f"{self._board.name} has learned something else than cpu: its {wrong[0]} differs. "
                "Run `xcsfpga selftest`."
            )

    def _stream_requests(self, samples: Samples) -> Iterator[Request]:
        state, steps = self._origin, self._origin.parameters.steps_a_row
        if self._rehearsing:
            self._steps += steps * state.window.count_kept(samples.labels)
            most = STEPS_A_RUN // steps
            return requests.sample_requests(Opcode.LEARN, self.core, state, *samples, most=most)
        # The chip has no use for the window, so the host keeps it.
        self._window = self._window.plus(*samples, state.parameters.window)
        return self._learn_requests(samples)

    def predict(self, situations: Words, with_payoffs: bool = False) -> Predictions:
        opcode = Opcode.PREDICT_PAYOFFS if with_payoffs else Opcode.PREDICT
        size = 1 + 2 * self._origin.actions * with_payoffs
        asked = requests.sample_requests(opcode, self.core, self._origin, situations, None, size)
        replies = (
            np.frombuffer(self._link.call(*asked), np.uint8).reshape(-1, size).astype(np.int32)
        )
        decisions = replies[:, -1]
        payoffs = replies[:, :-1:2] | replies[:, 1::2] << 8
        return Predictions(decisions & ~UNMATCHED, decisions < UNMATCHED, payoffs)

    def observe(self, phase: Phase, situation: Words, reward: int) -> int:
        opcode = Opcode(Opcode.OBSERVE + phase)
        request = next(requests.sample_requests(opcode, self.core, self._origin, situation[None]))
        request.start = reward & 0xFFFF
        self._steps += phase != Phase.BEGIN
        return self._link.call(request, Request(Opcode.READ_ACTION, self.core, reply_bytes=1))[0]

    def retune(self, parameters: Parameters, policy: Policy) -> None:
        self._origin = replace(self._origin, parameters=parameters)
        registers = self.registers() | parameters.registers() | policy.settings()
        packed = protocol.pack(self._features.register_fields, registers)
        self._link.call(Request(Opcode.WRITE_REGISTERS, self.core, payload=packed))

    def registers(self) -> dict[str, int]:
        """Read once the core is idle."""
        registers = self._board.registers(self.core)
        if registers["time"] != self._steps % 2**32:
            raise LinkError(
                f"The core has taken {registers['time']} steps, not {self._steps}. "
                "Another job may have replaced this one; if not, run `xcsfpga selftest`."
            )
        return registers

    def state(self) -> LearnerState:
        self.registers()
        state = self._board.held_state(self._origin, self.core)
        window = state.window if self._rehearsing else self._window
        return replace(state, steps=self._steps, window=window)

    def rule_count(self) -> int:
        registers = self.registers()
        ring = self._link.call(*requests.read_rows(self._features, self.core, PENDING_ENTRIES))
        entries = pending_entries(registers, requests.parse_rows(self._features, ring))
        pending = sum(entry["child_is_new"] for entry in entries)
        return registers["slots_used"] - registers["free_count"] - pending

    def rng_state(self) -> int:
        if isinstance(self._sampler, Policy):
            return self.registers()["explore_rng"]
        if self._sampler and self.feed != Feed.STREAM:
            return self._sampler.source.rng_after(self._rng, 0, self.registers()["sample_rng"])
        return self._rng

    def counters(self) -> dict[str, int]:
        registers = self.registers()
        return {field.name: registers[field.name] for field in self._features.counter_fields}


def _new_tag() -> int:
    return 1 + secrets.randbelow(2**32 - 1)
