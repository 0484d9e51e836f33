"""How long each command that reads tapes takes, on a small tape and on one of 100 million calls."""
import math
from pathlib import Path

from harness import debian
from harness.builds import Build, Compiler, make_all
from harness.calltape import Calltape
from harness.programs import Program
from harness.script import print_table
from harness.shell import Failure, attempt, fresh_folder, progress, run

LARGE_CALLS = 100_000_000
TIMED = ["sh", "-c", 'exec time --format=%M "$@" >/dev/null', "sh"]
SUMMARIES = ["pprof", "folded", "callgrind", "gmon", "dot", "html"]
# These write every call, which takes gigabytes, so their output is thrown away.
TIMELINES = ["perfetto", "chrome"]


def commands(tape: str) -> dict[str, list[str]]:
    return {
        **{view: [view, tape] for view in ("report", "graph", "info", "replay", "explain")},
        "report --suggest-rules": ["report", "--suggest-rules", tape],
        "diff": ["diff", tape, f"second-{tape}"],
        **{f"export {name}": ["export", "--format", name, "-o", f"out.{name}", tape]
           for name in (*SUMMARIES, "ctf")},
        **{f"export {name}": ["export", "--format", name, "-o", "-", tape] for name in TIMELINES},
    }


def measure(calltape: Calltape, program: Program, compiler: Compiler, work: Path) -> None:
    debian.require("time")
    build = Build(program, compiler, calltape.recipe("binary"), work)
    make_all([build])
    folder = fresh_folder(work / "commands")

    def record(tape: str, rounds: int) -> int:
        for name in (f"second-{tape}", tape):
            run([*calltape.record(folder / name), *build.command(rounds)], build.folder)
        return calltape.calls(folder / tape)

    def cells(arguments: list[str]) -> list[str]:
        progress(" ".join(arguments))
        outcome = attempt([*TIMED, calltape.path, *arguments], folder)
        if outcome.status != 0:
            raise Failure(outcome.errors)
        return [f"{outcome.seconds:.3f}", f"{int(outcome.errors.split()[-1]) / 1024:.0f}"]

    calls_per_round = record("large.tape", 1)
    counts = [record("small.tape", 0), record("large.tape", math.ceil(LARGE_CALLS / calls_per_round))]
    rows = [[name, *cells(small), *cells(large)]
            for (name, small), large in zip(commands("small.tape").items(), commands("large.tape").values())]
    fresh_folder(folder)
    columns = [text for count in counts for text in (f"seconds, {count:,} calls", "peak MiB")]
    print_table(f"Commands on tapes of {program.name}, {compiler.c}", ["command", *columns], rows, labels=1)
