"""One population on one of a board's cores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xcsfpga import protocol
from xcsfpga.bits import Words
from xcsfpga.devices.base import Feed, Learner, Policy, Predictions, Sampler
from xcsfpga.devices.connection import Connection
from xcsfpga.devices.serial import requests
from xcsfpga.devices.serial.link import Request
from xcsfpga.devices.serial.requests import Dump
from xcsfpga.errors import InputError, LinkError
from xcsfpga.formats import PENDING_ENTRIES, Phase
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import UNMATCHED, Opcode, SourceKind
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, pending_entries

# Steps in one RUN request: enough that the requests in flight outlast a USB round trip, and few
# enough that even a simulated board answers each before the time-out.
STEPS_A_RUN = 512
STREAM_BATCH = 1 << 15


class BoardLearner(Learner):
    def __init__(
        self, board: Connection, core: int, state: LearnerState, sampler: Sampler | Policy | None
    ) -> None:
        self._board, self.core = board, core
        self._link, self._features = board.link, board.features
        self._steps_a_run = STEPS_A_RUN * min(board.cores, 4)
        self._origin, self._sampler, self._steps = state, sampler, state.steps
        self._rng = sampler.rng if isinstance(sampler, Sampler) else 0
        self._window = state.window.latest(state.parameters.window)
        self._rehearsing = sampler is None and state.parameters.rehearsing
        registers, table = state.registers(), []
        if isinstance(sampler, Policy):
            registers |= vars(sampler)
        elif sampler:
            source, feeds = sampler.source, board.feeds_for(sampler.source)
            self.feed = sampler.feed or feeds[0]
            if self.feed not in feeds:
                raise InputError(
                    f"{board.name} cannot run {source.name} with the feed {self.feed}. "
                    f"Choose {' or '.join(feeds)}."
                )
            registers |= {"sample_rng": sampler.rng, "source_kind": source.kind or 0}
            registers["source_size"] = source.size if self.feed == Feed.GENERATOR else 0
            if self.feed == Feed.REPLAY:
                rows = source.all_samples()
                registers |= {"source_kind": SourceKind.TABLE, "source_size": len(rows.labels) - 1}
                table = list(requests.sample_requests(Opcode.WRITE_TABLE, core, state, *rows))
        packed = protocol.pack(self._features.register_fields, registers)
        if self._rehearsing:
            board.restore(core, requests.stream_dump(self._features, state))
        else:
            board.restore(core, Dump(packed, requests.pack_state_rows(self._features, state)))
        self._link.call(*table)

    def step_requests(self, steps: int) -> Iterator[Request]:
        assert isinstance(self._sampler, Sampler)
        if self.feed == Feed.STREAM:
            for _, count in requests.spans(steps, STREAM_BATCH):
                samples, self._rng = self._sampler.source.draw(self._rng, count)
                yield from self._learn_requests(samples)
        else:
            self._steps += steps
            for _, count in requests.spans(steps, self._steps_a_run):
                yield Request(Opcode.RUN, self.core, count=count)

    def _learn_requests(self, samples: Samples) -> Iterator[Request]:
        self._steps += len(samples.labels)
        return requests.sample_requests(Opcode.LEARN, self.core, self._origin, *samples)

    def learn(self, samples: Samples) -> None:
        state, steps = self._origin, self._origin.parameters.steps_a_row
        if self._rehearsing:
            self._steps += steps * state.window.count_kept(samples.labels)
            most = STEPS_A_RUN // steps
            self._link.call(
                *requests.sample_requests(Opcode.LEARN, self.core, state, *samples, most=most)
            )
        else:
            self._link.call(*self._learn_requests(samples))
            # The chip has no use for the window, so the host keeps it.
            self._window = self._window.plus(*samples, state.parameters.window)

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
        on_chip = self.feed in (Feed.GENERATOR, Feed.REPLAY)
        return self.registers()["sample_rng"] if on_chip else self._rng

    def counters(self) -> dict[str, int]:
        registers = self.registers()
        return {field.name: registers[field.name] for field in self._features.counter_fields}
