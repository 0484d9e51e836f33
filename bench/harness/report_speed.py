"""How fast a report is made, and whether its memory grows with the trace."""
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness import debian
from harness.builds import Build, Compiler, make_all
from harness.programs import Program
from harness.script import print_table
from harness.shell import run
from harness.tracers import CalltapeRecord, Uftrace, discard_output, output_of

LENGTH_FACTOR = 10


def measure(program: Program, compiler: Compiler, tracers: Sequence[CalltapeRecord | Uftrace],
            rounds: int, repetitions: int, work: Path) -> None:
    # A child of this script would count the script's own memory in its peak.
    debian.require("time")
    short = max(1, rounds // LENGTH_FACTOR)
    pairs = [(tracer, Build(program, compiler, tracer.recipe, work)) for tracer in tracers]
    make_all(build for _, build in pairs)

    rows = []
    for tracer, build in pairs:
        for length in (short, short * LENGTH_FACTOR):
            calls = tracer.census(build, length).calls
            command = tracer.report_command(output_of(build))
            outcomes = [run(["time", "--format=%M", *command]) for _ in range(repetitions)]
            discard_output(build)
            seconds = median(outcome.seconds for outcome in outcomes)
            peak_kib = max(int(outcome.errors.split()[-1]) for outcome in outcomes)
            rows.append([f"{Path(command[0]).name} report", f"{calls:,}",
                         f"{seconds:.3f}", f"{seconds * 1e9 / calls:.1f}", f"{peak_kib / 1024:.0f}"])
    print_table(f"Reports on a trace and on one {LENGTH_FACTOR}x as long; {program.name}, {compiler.c}",
                ["command", "calls", "seconds", "ns/call", "peak MiB"], rows, labels=1)
