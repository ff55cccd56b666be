"""Requests carried out exactly once and in order, over a line that may damage them."""

import logging
import math
import secrets
import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xcsfpga import protocol
from xcsfpga.devices.serial import frames, sparse
from xcsfpga.devices.serial.port import Port
from xcsfpga.errors import LinkError
from xcsfpga.protocol import CRC_BYTES, HEADER_BYTES, IDENTITY_FIELDS, FlashStatus, Opcode, Status

TIMEOUT_SECONDS = 3.5
# The device is asked how far it got this many times before the timeout.
PROBES = 14
# Under half of the sequence numbers, so that old and new ones cannot be confused.
MOST_IN_FLIGHT = 120
MOST_FRUITLESS_RETRIES = 40
CREDIT_REGAINED = 48
# A worn flash may take 20 s over a save, so the timeout is multiplied while it is busy.
FLASH_TIMEOUTS = 10
FLASH_POLL_SECONDS = 0.02
# Linux stops taking bytes from a port once this many are unread, and nothing can stop the device.
# The bridge's own buffer, of 512 bytes or more, is left for escapes.
MOST_UNREAD_BYTES = 4096 - 128

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Request:
    """One with a `reply_bytes` must change nothing: it is repeated if its reply is lost."""

    opcode: Opcode
    core: int = 0
    start: int = 0
    count: int = 0
    payload: bytes = b""
    reply_bytes: int = 0
    reply: bytes = b""
    sparse_row_bytes: int = 0  # if its rows cross without their zeros: the length of a whole one
    # Its room in the device's buffer. A long reply counts too, so that noise slows reads.
    cost: int = field(init=False)
    # Its reply's room in the host's buffer, with the sequence, the status and the boundary.
    reply_cost: int = field(init=False)

    def __post_init__(self) -> None:
        size = self.reply_bytes
        self.cost = HEADER_BYTES + max(len(self.payload), size) + CRC_BYTES
        if size and self.sparse_row_bytes:
            size = sparse.longest(self.count, self.sparse_row_bytes)
        self.reply_cost = size + CRC_BYTES + 3

    @property
    def sent_count(self) -> int:
        return self.count | protocol.SPARSE * bool(self.sparse_row_bytes)

    def frame(self, sequence: int) -> bytes:
        header = struct.pack(
            "<BBHH", sequence, self.core << 4 | self.opcode, self.start, self.sent_count
        )
        return frames.encode(header + self.payload)

    def whole(self, reply: bytes) -> bytes:
        expanding = self.sparse_row_bytes and self.reply_bytes
        return sparse.expand(reply, self.sparse_row_bytes) if expanding else reply


class TakenError(LinkError):
    """The other UART has opened the board since this link did."""


class Reply(NamedTuple):
    sequence: int
    payload: bytes
    status: int


class Link:
    """Go-back-N within the device's credit. It gives up after `timeout` seconds of silence."""

    def __init__(self, port: Port, timeout: float = TIMEOUT_SECONDS) -> None:
        self.port, self.timeout = port, timeout
        self.retries, self.was_taken = 0, False
        self._sent = self._received = 0
        self.open()

    def open(self) -> None:
        """Start afresh, as a new host would. An exchange that broke off is given up."""
        self.damaged_replies = 0
        self._decoder = frames.Decoder()
        self._replies: deque[Reply | None] = deque()
        self._heard = time.monotonic()
        self._garbled = self._met_flash = False
        # At random, so that an answer to a host that was killed is not taken for ours.
        self._tag = secrets.randbelow(256)
        self._in_flight: deque[Request] = deque()
        self._again: deque[Request] = deque()
        self._done: deque[Request] = deque()
        self._oldest = 0
        self.identity = self._ask(Opcode.OPEN)
        self._oldest = self.identity["next_sequence"]
        self._credit = self.identity["buffer_bytes"]
        # Whatever came before the answer was meant for an earlier host.
        self.damaged_replies = 0

    def identify(self) -> dict[str, int]:
        self._heard = time.monotonic()
        return self._ask(Opcode.IDENTIFY)

    def call(self, *requests: Request) -> bytes:
        """Carry out requests, and give their replies joined in order."""
        deque(self.exchange(requests), maxlen=0)
        return b"".join(request.reply for request in requests)

    def exchange(self, requests: Iterable[Request]) -> Iterator[Request]:
        """Send requests ahead of their replies, and yield each once it has been carried out."""
        if self._in_flight or self._again:
            raise LinkError(f"An earlier exchange with {self.port.name} broke off. Open it again.")
        waiting, fruitless = iter(requests), 0
        self._heard = time.monotonic()
        while True:
            # Replies come in bunches, and one write can fill the room that a bunch has left.
            if not (self._replies and self._in_flight):
                self._send(waiting)
            if not self._in_flight:
                self._log_traffic()
                return
            reply = self._receive()
            if reply is None or not self._settle(reply):
                self._recover()
                fruitless += 1
            while self._done:
                fruitless = 0
                yield self._done.popleft()
                self._heard = time.monotonic()
            if fruitless > MOST_FRUITLESS_RETRIES:
                raise LinkError(
                    f"The link to {self.port.name} damages nearly every frame. "
                    "Try another cable or USB port, or a build with a lower --baud."
                )

    def _send(self, waiting: Iterator[Request]) -> None:
        used, batch = sum(request.cost for request in self._in_flight), []
        unread = sum(request.reply_cost for request in self._in_flight)
        while len(self._in_flight) < MOST_IN_FLIGHT:
            request = self._again.popleft() if self._again else next(waiting, None)
            if request is None:
                break
            used += request.cost
            unread += request.reply_cost
            # Allow at least two in flight: if the first is lost, the second's refusal shows it.
            limit = self._credit if len(self._in_flight) > 1 else self.identity["buffer_bytes"]
            if self._in_flight and (used > limit or unread > MOST_UNREAD_BYTES):
                self._again.appendleft(request)
                break
            batch.append(request.frame((self._oldest + len(self._in_flight)) % 256))
            self._in_flight.append(request)
        if batch:
            self._write(b"".join(batch))

    def _write(self, data: bytes) -> None:
        self._sent += len(data)
        self.port.write(data)

    def _log_traffic(self) -> None:
        if self._sent:
            log.debug("An exchange sent %d bytes and received %d.", self._sent, self._received)
        self._sent = self._received = 0

    def _receive(self) -> Reply | None:
        """The next reply, or None if it is damaged or slow to come."""
        started = time.monotonic()
        while not self._replies:
            for body in self._decoder.feed(data := self.port.read()):
                self._replies.append(Reply(body[0], body[1:-1], body[-1]) if body else None)
                self.damaged_replies += not body
            self._garbled |= bool(data)
            self._received += len(data)
            if any(self._replies):
                self._heard, self._garbled = time.monotonic(), False
            elif time.monotonic() - self._heard > self.timeout:
                raise self._silence()
            elif time.monotonic() - started > self.timeout / PROBES:
                return None
        return self._replies.popleft()

    def _settle(self, reply: Reply) -> bool:
        """Account for a reply. Say False if it tells of a lost request."""
        age = (reply.sequence - self._oldest) % 256
        if reply.status == Status.IDENTITY or age >= len(self._in_flight):
            return True
        if reply.status == Status.NOT_OPEN:
            raise self._reset()
        if reply.status in (Status.OUT_OF_ORDER, Status.BUSY):
            self._met_flash |= reply.status == Status.BUSY
            return False
        if reply.status == Status.TAKEN:
            self.was_taken = True
            raise TakenError(
                f"Firmware on the header of {self.port.name} took the board over during a pause. "
                "Stop the firmware while a computer trains the board."
            )
        request = self._in_flight[age]
        payload = request.whole(reply.payload)
        if reply.status != Status.DONE or len(payload) != request.reply_bytes:
            raise LinkError(
                f"{self.port.name} refused the request {request.opcode.name}. "
                "Flash a bitstream built by this version of xcsfpga."
            )
        request.reply = payload
        self._retire(age + 1)
        self._credit = min(self._credit + CREDIT_REGAINED, self.identity["buffer_bytes"])
        return True

    def _retire(self, count: int) -> None:
        for _ in range(count):
            request = self._in_flight.popleft()
            self._oldest = (self._oldest + 1) % 256
            (self._done if len(request.reply) == request.reply_bytes else self._again).append(
                request
            )

    def _recover(self) -> None:
        """Ask how far the device got, and queue the rest again."""
        identity = self._ask(Opcode.IDENTIFY)
        carried_out = (identity["next_sequence"] - self._oldest) % 256
        if not identity["opened"] or carried_out > len(self._in_flight):
            raise self._reset()
        if self._in_flight and not self._met_flash:
            self.retries += 1
            self._credit //= 2
        self._met_flash = False
        self._retire(carried_out)
        self._again.extendleft(reversed(self._in_flight))
        self._in_flight.clear()

    def _ask(self, opcode: Opcode) -> dict[str, int]:
        """Get the identity, once the device is done with its flash."""
        started = time.monotonic()
        while (identity := self._ask_once(opcode))["flash"] == FlashStatus.BUSY:
            if time.monotonic() - started > FLASH_TIMEOUTS * self.timeout:
                raise LinkError(
                    f"The flash of {self.port.name} stays busy. Switch the board off and on."
                )
            time.sleep(FLASH_POLL_SECONDS)
        self._log_traffic()
        return identity

    def _ask_once(self, opcode: Opcode) -> dict[str, int]:
        """Get the identity. Its reply comes after those of all earlier requests."""
        self._tag = (self._tag + 1) % 256
        asked = -math.inf
        while True:
            if time.monotonic() - asked >= self.timeout / PROBES:
                # The boundary ends whatever half frame the device holds.
                self._write(frames.BOUNDARY + Request(opcode).frame(self._tag))
                asked = time.monotonic()
            if reply := self._receive():
                if reply.status == Status.IDENTITY and reply.sequence == self._tag:
                    return self._check(protocol.unpack(IDENTITY_FIELDS, reply.payload))
                self._settle(reply)

    def _check(self, identity: dict[str, int]) -> dict[str, int]:
        if (identity["magic"], identity["version"]) != (protocol.MAGIC, protocol.VERSION):
            raise LinkError(
                f"{self.port.name} speaks protocol {identity['version']}, and this xcsfpga speaks "
                f"{protocol.VERSION}. Flash a bitstream built by this version."
            )
        return identity

    def _silence(self) -> LinkError:
        symptom = "sends only bytes that make no sense" if self._garbled else "does not answer"
        return LinkError(
            f"{self.port.name} {symptom}. Likely causes: the board has no xcsfpga bitstream (run "
            "`xcsfpga flash`); this is the wrong port (an iCEBreaker's UART is its second); the "
            f"bitstream was not built for {self.port.baud} baud; or the cable is loose."
        )

    def _reset(self) -> LinkError:
        return LinkError(
            f"The board at {self.port.name} was reset, and has lost its population. "
            "Check its power supply."
        )
