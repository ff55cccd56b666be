"""Pipelines with no handshakes, written a stage at a time."""

from typing import Any

from amaranth import EnableInserter, Module, Signal, Value

from xcsfpga_hw.lib.ports import fields_of

# Only these values are reset. The others mean nothing without one of them.
PULSES = "valid", "ended"


class Stage:
    """The values that belong to one item at one point. Any earlier value can be named too."""

    def __init__(self, m: Module, values: dict[str, Any], enable: Any = None) -> None:
        """With `enable`, all the later stages stand still while it is low."""
        # Values are carried forward on first use. In a module of their own, those assignments
        # do not fall under whatever `If` the caller has open at the time.
        self._m = Module()
        m.submodules += self._m if enable is None else EnableInserter(enable)(self._m)
        self._values = values
        self._earlier: Stage | None = None
        self._registered = False

    def then(self, registered: bool = True, /, **values: Any) -> "Stage":
        """The next stage, with some new values. It is a cycle later if it is `registered`."""
        stage = Stage.__new__(Stage)
        stage._m, stage._earlier, stage._registered = self._m, self, registered
        stage._values = {name: stage._carry(name, value) for name, value in values.items()}
        return stage

    def _carry(self, name: str, value: Any) -> Any:
        signal = Signal(Value.cast(value).shape(), name=name, reset_less=name not in PULSES)
        self._m.d["sync" if self._registered else "comb"] += signal.eq(value)
        return signal

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            if self._earlier is None:
                raise AttributeError(name)
            earlier = getattr(self._earlier, name)
            self._values[name] = self._carry(name, earlier) if self._registered else earlier
        return self._values[name]

    def after(self, cycles: int) -> "Stage":
        """The same item some cycles later."""
        return self.then().after(cycles - 1) if cycles else self

    def drive(self, port: Any, **values: Any) -> None:
        """Put this stage on a flow. `values` replace the stage's own."""
        for name, signal in {"valid": port.valid, **fields_of(port.payload)}.items():
            self._m.d.comb += signal.eq(values[name] if name in values else getattr(self, name))

    @property
    def member(self) -> Any:
        return self.valid & ~self.end

    @property
    def ending(self) -> Any:
        return self.valid & self.end


def pipeline(m: Module, port: Any) -> Stage:
    return Stage(m, {"valid": port.valid, **fields_of(port.payload)})
