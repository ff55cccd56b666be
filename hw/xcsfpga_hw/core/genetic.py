"""RUN GA."""

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.breeder import Breeder
from xcsfpga_hw.core.insertion import OFFSPRING
from xcsfpga_hw.core.masks import MASKS
from xcsfpga_hw.core.merge_search import MergeSearch
from xcsfpga_hw.core.population import answer, change, request
from xcsfpga_hw.core.tournament import Tournament
from xcsfpga_hw.core.update_fitness import CANDIDATE
from xcsfpga_hw.ports import Unit, fields_of, fill, flow, join, layout, stream, widths


class Genetic(Unit):
    """Joins the units that turn an action set into two children.

    In: `candidates`, which count only while the GA is `due`; `set_size`; `masks`; the answers to
    its reads. Out: `stamp`, the set's new time stamps; `chosen` and `fetched`, pulses with the two
    reads of the parents; `offspring`. Latency and throughput: those of its parts.
    """

    def __init__(self, build: Build) -> None:
        self.tournament = Tournament(build)
        self.breeder = Breeder(build)
        super().__init__(
            build,
            "time",
            candidates=In(flow(build, CANDIDATE)),
            due=In(1),
            set_size=In(widths(build)["set_size"]),
            masks=In(layout(build, MASKS)),
            stamp=Out(change(build, "stamp")),
            read_parent=Out(request(build, "parent")),
            for_parent=In(answer(build, "parent")),
            for_search=In(answer(build, "search")),
            chosen=Out(1),
            fetched=Out(1),
            offspring=Out(stream(build, OFFSPRING)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tournament = tournament = self.tournament
        m.submodules.breeder = breeder = self.breeder
        m.submodules.search = search = MergeSearch(self.build)

        entering = self.candidates.valid & self.due
        m.d.comb += [
            tournament.candidates.valid.eq(entering),
            *fill(tournament.candidates, self.candidates),
            self.stamp.valid.eq(entering & ~self.candidates.payload.end),
            *fill(self.stamp, self.candidates, time_stamp=self.time),
            breeder.masks.eq(self.masks),
            self.chosen.eq(tournament.parents.valid),
            self.fetched.eq(breeder.fetched),
        ]
        join(m, tournament.parents, breeder.parents)
        join(m, breeder.read, self.read_parent)
        join(m, self.for_parent, breeder.rules)
        join(m, self.for_search, search.rules)

        children = {name: breeder.children[name] for name, _ in breeder.children.shape()}
        family = children | fields_of(tournament.parents)
        m.d.comb += [search.family[name].eq(family[name]) for name, _ in search.family.shape()]
        join(
            m,
            search.merges,
            self.offspring,
            **children,
            single=0,
            action=self.masks.action,
            set_size=self.set_size,
        )
        return m
