"""Errors whose message is written for the user."""

from xcsfpga.formats import Capacity


class XcsfpgaError(Exception):
    """Names the cause and the fix. The command line prints it without a traceback."""


class InputError(XcsfpgaError, ValueError):
    """A name, parameter, table or model file is wrong."""


class CapacityError(InputError):
    """The job is too big for the device."""

    def __init__(
        self, message: str, needs: Capacity, capacity: Capacity, unsupervised: bool = False
    ) -> None:
        super().__init__(message, needs, capacity, unsupervised)
        self.needs, self.capacity = needs, capacity
        self.unsupervised = unsupervised  # the job is supervised, and the device cannot do that

    def __str__(self) -> str:
        return str(self.args[0])


class DataWarning(UserWarning):
    """The rows can be used, but hold something that their owner should know of."""


class LinkError(XcsfpgaError):
    """The serial link failed."""


class ToolError(XcsfpgaError):
    """An external tool is missing or failed."""
