"""How long each command that reads tapes takes, and how close those that write much come to a plain write."""
import math
import shutil
from pathlib import Path

from harness import debian
from harness.builds import Build, Compiler, make_all
from harness.calltape import Calltape
from harness.programs import Program
from harness.script import print_table
from harness.shell import Command, fresh_folder, progress, run
from harness.tracers import CalltapeRecord, discard_output

# The output of this many calls takes a few gigabytes.
WRITTEN_CALLS = 20_000_000
# A virtual machine's first write to a page of memory can take many times as long as a later one.
WRITES = 3
MIB = 1 << 20

SUMMARIES = {
    **{view: [view] for view in ("report", "graph", "info", "explain")},
    "report --suggest-rules": ["report", "--suggest-rules"],
    "report --min-time 1us": ["report", "--min-time", "1us"],
    "diff": ["diff", "other.tape"],
    **{f"export {name}": ["export", "--format", name, "-o", "-"]
       for name in ("pprof", "folded", "callgrind", "gmon", "dot", "html")},
}
EVERY_CALL = {
    "replay": ["replay"],
    "replay --json": ["replay", "--json"],
    **{f"export {name}": ["export", "--format", name, "-o", "-"] for name in ("perfetto", "chrome")},
}


def time_and_peak(command: Command, folder: Path | None = None,
                  output: str = "/dev/null") -> tuple[float, float]:
    """Seconds and MiB. A child of this script would count the script's own memory in its peak."""
    debian.require("time")
    outcome = run(["sh", "-c", 'exec time --format=%M "$@" >"$0"', output, *command], folder)
    return outcome.seconds, int(outcome.errors.split()[-1]) / 1024


def rounds_for(calls: int, tracer: CalltapeRecord, build: Build) -> int:
    """How many rounds make at least so many calls. Rounds differ by a few percent."""
    one, two = (tracer.census(build, rounds).calls for rounds in (1, 2))
    discard_output(build)
    return math.ceil(1.05 * calls / (two - one))


def time_commands(calltape: Calltape, folder: Path) -> dict[str, tuple[float, float]]:
    results = {}
    for name, arguments in (SUMMARIES | EVERY_CALL).items():
        progress(name)
        results[name] = time_and_peak([calltape.path, *arguments, "run.tape"], folder)
    return results


def remove(path: Path) -> int:
    """Returns how many bytes the file or folder had."""
    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    return size


def time_writing(command: Command, output: str, folder: Path) -> list[str]:
    """The command makes `out`. Then dd writes as many bytes there."""
    own, plain = [], []
    for _ in range(WRITES):
        own.append(time_and_peak(command, folder, output)[0])
        size = remove(folder / "out")
        zeros = ["dd", "if=/dev/zero", "of=out", "bs=1M", f"count={size}", "iflag=count_bytes"]
        plain.append(run(zeros, folder).seconds)
        remove(folder / "out")
    return [f"{size / MIB:,.0f}", f"{min(own):.2f}", f"{min(plain):.2f}", f"{min(own) / min(plain):.1f}"]


def measure(calltape: Calltape, program: Program, compiler: Compiler, calls: int, work: Path) -> None:
    tracer = CalltapeRecord(calltape, "binary")
    build = Build(program, compiler, tracer.recipe, work)
    make_all([build])
    folder = fresh_folder(work / "commands")
    tape = folder / "run.tape"

    def record(rounds: int) -> int:
        for path in (folder / "other.tape", tape):
            run([*calltape.record(path), *build.command(rounds)], build.folder)
        return calltape.calls(tape)

    few = record(0)
    small = time_commands(calltape, folder)
    many = record(rounds_for(calls, tracer, build))
    large = time_commands(calltape, folder)
    print_table(f"Commands on tapes of {program.name}, {compiler.c}, with their output thrown away",
                ["command", f"ms, {few:,} calls", f"seconds, {many:,} calls", "x report", "peak MiB"],
                [[name, f"{small[name][0] * 1000:.0f}", f"{seconds:.2f}",
                  f"{seconds / large['report'][0]:.1f}", f"{peak:.0f}"]
                 for name, (seconds, peak) in large.items()], labels=1)

    written = record(rounds_for(min(calls, WRITTEN_CALLS), tracer, build))
    rows = [[name, *time_writing([calltape.path, *arguments, tape], "out", folder)]
            for name, arguments in EVERY_CALL.items()]
    ctf: Command = [calltape.path, "export", "--format", "ctf", "-o", "out", tape]
    rows.append(["export ctf", *time_writing(ctf, "/dev/null", folder)])
    fresh_folder(folder)
    print_table(f"Commands that write each of {written:,} calls to a file; the best of {WRITES} runs",
                ["command", "MiB", "seconds", "seconds for dd", "x dd"], rows, labels=1)
