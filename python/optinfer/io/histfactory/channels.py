"""The channels of a workspace, checked, with their samples in the order that pyhf gives them."""

from dataclasses import dataclass
from typing import Any

from optinfer._checks import all_positive
from optinfer._display import listed
from optinfer._typing import Array
from optinfer.io.histfactory.document import by_name, entries, fields, number, text, vector, within

#: The types of modifier. Parameters come in this order.
KINDS = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")


@dataclass(frozen=True, eq=False)
class Process:
    """One sample of one channel. `modifiers` maps each type to its modifiers' data, by name."""

    channel: str
    name: str
    first_bin: int
    nominal: Array
    modifiers: dict[str, dict[str, Any]]

    @property
    def bins(self) -> range:
        return range(self.first_bin, self.first_bin + len(self.nominal))

    def __str__(self) -> str:
        return f"channel {self.channel!r}, sample {self.name!r}"


def parse_channels(channels: Any) -> tuple[list[Process], dict[str, slice]]:
    """Return every sample of every channel, and the bins of each channel."""
    processes, bins, first = [], {}, 0
    for channel, content in sorted(by_name("channel", channels).items()):
        with within(f"channel {channel!r}"):
            samples = by_name("sample", fields(content, "name", "samples")[1])
        size = None
        for name, sample in sorted(samples.items()):
            with within(f"channel {channel!r}, sample {name!r}"):
                _, data, modifiers = fields(sample, "name", "data", "modifiers")
                nominal = vector("data", data)
                if size not in (None, len(nominal)):
                    raise ValueError(f"it has {len(nominal)} bins, and {min(samples)!r} has {size}")
                size = len(nominal)
                processes.append(
                    Process(channel, name, first, nominal, _modifiers(modifiers, size))
                )
        bins[channel] = slice(first, first := first + (size or 0))
    return processes, bins


def _modifiers(modifiers: Any, size: int) -> dict[str, dict[str, Any]]:
    given: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
    parsed: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
    for modifier in entries("modifiers", modifiers):
        name, kind = fields(modifier, "name", "type", optional=["data"])
        data = modifier.get("data")
        try:
            if kind not in KINDS:
                raise ValueError(f"its type is {kind!r:.60}, which is none of {listed(KINDS)}")
            earlier = given[kind].setdefault(text("its name", name), data)
            if earlier is not data and repr(earlier) != repr(data):
                raise ValueError(f"there are two different {kind} modifiers of this name")
            parsed[kind][name] = _modifier_data(kind, data, size)
        except ValueError as error:
            raise ValueError(f"modifier {name!r:.60}: {error}") from None
    return {kind: dict(sorted(named.items())) for kind, named in parsed.items()}


def _modifier_data(kind: str, data: Any, size: int) -> Any:
    if kind == "histosys":
        down, up = fields(data, "lo_data", "hi_data")
        return vector("lo_data", down, size), vector("hi_data", up, size)
    if kind == "normsys":
        down, up = fields(data, "lo", "hi")
        if min(number("lo", down), number("hi", up)) <= 0:
            raise ValueError(f"lo and hi are factors, and must be positive; got {down} and {up}")
        return float(down), float(up)
    if kind in ("shapesys", "staterror"):
        return all_positive("its uncertainties", vector("data", data, size), allow_zero=True)
    if data is not None:
        raise ValueError(f"a {kind} takes no data; got {data!r:.60}")
    return None
