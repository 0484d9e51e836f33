"""How fast a report is made, and whether its memory grows with the trace."""
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness.builds import Build, Compiler, make_all
from harness.commands import rounds_for, time_and_peak
from harness.programs import Program
from harness.script import print_table
from harness.tracers import CalltapeRecord, Uftrace, discard_output, output_of

LENGTH_FACTOR = 10
# Only for calltape, and only once: uftrace would store 32 GB.
MOST_CALLS = 1_000_000_000


def measure(program: Program, compiler: Compiler, tracers: Sequence[CalltapeRecord | Uftrace],
            rounds: int, repetitions: int, work: Path) -> None:
    short = max(1, rounds // LENGTH_FACTOR)
    pairs = [(tracer, Build(program, compiler, tracer.recipe, work)) for tracer in tracers]
    make_all(build for _, build in pairs)

    rows = []
    for tracer, build in pairs:
        lengths = [(short, repetitions), (short * LENGTH_FACTOR, repetitions)]
        if isinstance(tracer, CalltapeRecord):
            lengths.append((rounds_for(MOST_CALLS, tracer, build), 1))
        for length, runs in lengths:
            calls = tracer.census(build, length).calls
            command = tracer.report_command(output_of(build))
            times, peaks = zip(*(time_and_peak(command) for _ in range(runs)))
            discard_output(build)
            seconds = median(times)
            rows.append([f"{Path(command[0]).name} report", f"{calls:,}",
                         f"{seconds:.3f}", f"{seconds * 1e9 / calls:.1f}", f"{max(peaks):.0f}"])
    print_table(f"Reports on traces of several lengths; {program.name}, {compiler.c}",
                ["command", "calls", "seconds", "ns/call", "peak MiB"], rows, labels=1)
