"""What the link's units pass to each other."""

from xcsfpga_hw.lib.ports import Flag, Number, Record


class Octet(Record):
    byte: Number


class RequestOctet(Octet):
    end: Flag  # it follows the request's last byte, and has none of its own


class ReplyOctet(Octet):
    last: Flag
