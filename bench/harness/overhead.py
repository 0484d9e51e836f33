"""What tracing adds to a program's run time."""
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from harness.builds import Build, Compiler, make_all, make_if_changed
from harness.programs import Program
from harness.script import print_table
from harness.shell import Failure, progress, run
from harness.tracers import PROBES, Census, Tracer, discard_output

# The most that the flight recorder may add to a call at `binary` level, as a share of the clock floor.
TARGET = 0.25
TARGET_TRACER = "calltape binary"
CLOCK_PROBE = PROBES / "clock_floor.c"


@dataclass
class Entry:
    tracer: Tracer
    build: Build
    seconds: list[float] = field(default_factory=list)


@dataclass
class Comparison:
    """One program from one compiler. The first entry is the untraced one."""
    entries: list[Entry]
    floors_ns: list[float] = field(default_factory=list)

    def time_once(self, rounds: int, clock_probe: Path) -> None:
        self.floors_ns.append(float(run([clock_probe]).output))
        results = []
        for entry in self.entries:
            outcome = entry.tracer.run(entry.build, rounds)
            discard_output(entry.build)
            entry.seconds.append(outcome.seconds)
            results.append(outcome.output)
            if results[-1] != results[0]:
                raise Failure(f"{entry.build.folder.name} gives another result under {entry.tracer.title}")

    def ratio_to_floor(self, entry: Entry, census: Census) -> float:
        return self.added_ns(entry, census) / median(self.floors_ns)

    def added_ns(self, entry: Entry, census: Census) -> float:
        added = median(entry.seconds) - median(self.entries[0].seconds)
        return added * entry.build.program.threads * 1e9 / census.calls

    def row(self, entry: Entry, census: Census) -> list[str]:
        untraced = self.entries[0]
        cells = [entry.tracer.title, f"{median(entry.seconds):.3f}",
                 f"{(max(entry.seconds) - min(entry.seconds)) / median(entry.seconds):.0%}"]
        if entry is untraced:
            return cells + [""] * (len(HEADER) - len(cells))
        per_call = [f"{self.added_ns(entry, census):.1f}", f"{self.ratio_to_floor(entry, census):.2f}"]
        return cells + [
            f"{census.calls:,}",
            *(["", ""] if entry.build.program.few_calls else per_call),
            f"{median(entry.seconds) / median(untraced.seconds):.3f}x",
            f"{entry.build.text_bytes() / untraced.build.text_bytes() - 1:+.0%}",
            "" if census.stamped_share is None else f"{census.stamped_share:.0%}",
            "" if census.stored_bytes is None else f"{census.stored_bytes / census.calls:.2f}",
        ]


HEADER = ["tracer", "seconds", "spread", "calls", "added ns/call", "of clock floor", "slowdown", "text",
          "stamped", "bytes/call"]


def measure(programs: Sequence[Program], compilers: Sequence[Compiler], tracers: Sequence[Tracer],
            rounds: int, repetitions: int, work: Path) -> bool:
    """Prints a table for each program and compiler. Returns whether the target held wherever it was tried."""
    comparisons = [
        Comparison([Entry(tracer, Build(program, compiler, tracer.recipe, work))
                    for tracer in (Tracer(), *tracers) if tracer.suits(compiler)])
        for program in programs for compiler in compilers]
    make_all(entry.build for comparison in comparisons for entry in comparison.entries)
    clock_probe = work / "clock_floor"
    make_if_changed(clock_probe, [compilers[0].c, "-O2", CLOCK_PROBE], [CLOCK_PROBE])

    # Taking turns spreads the machine's drift over all entries alike.
    for repetition in range(repetitions):
        progress(f"timing, {repetition + 1} of {repetitions}")
        for comparison in comparisons:
            comparison.time_once(rounds, clock_probe)

    ratios: dict[str, float] = {}
    for comparison in comparisons:
        build = comparison.entries[0].build
        name = f"{build.program.name}, {build.compiler.c}"
        rows = []
        for entry in comparison.entries:
            census = entry.tracer.census(entry.build, rounds)
            discard_output(entry.build)
            rows.append(comparison.row(entry, census))
            if entry.tracer.title == TARGET_TRACER and not build.program.few_calls:
                ratios[name] = comparison.ratio_to_floor(entry, census)
        print_table(f"{name}; clock floor {median(comparison.floors_ns):.1f} ns", HEADER, rows, labels=1)

    if ratios:
        print_table(f"Flight recorder at binary level, against the target of {TARGET}",
                    ["program", "target", "of clock floor"],
                    [[name, "met" if ratio <= TARGET else "MISSED", f"{ratio:.3f}"]
                     for name, ratio in ratios.items()], labels=2)
    return all(ratio <= TARGET for ratio in ratios.values())
