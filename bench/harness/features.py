"""What values, chosen library calls and the C API cost, in a loop that does nothing else."""
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness.builds import Compiler
from harness.calltape import Calltape
from harness.script import print_table
from harness.shell import Command, fresh_folder, run
from harness.tracers import PROBES

KINDS = {
    "plain": "a call without values",
    "integer": "a call with an `int`",
    "numbers": "with a `long`, a `double` and a `long` result",
    "literal": "with a string literal of 16 bytes",
    "heap": "with such a string on the heap",
    "malloc": "`malloc` and `free`, chosen with `--calls`",
    "mutex": "locking and unlocking a mutex, chosen with `--calls`",
    "mark": "`calltape_mark`",
    "counter": "`calltape_counter`",
}
OPTIONS = ["--values", "with_*", "--calls", "malloc", "--calls", "free", "--calls", "pthread_mutex_*"]


def measure(calltape: Calltape, compilers: Sequence[Compiler], repetitions: int, work: Path) -> None:
    folder = fresh_folder(work / "features")

    def time_all(name: str, compile_command: Command) -> list[float]:
        run([*compile_command, "-O2", PROBES / "features.c", "-o", name], folder)
        return [median(float(run([f"./{name}", kind], folder, {"CALLTAPE_OUTPUT": "features.tape"}).output)
                       for _ in range(repetitions)) for kind in KINDS]

    columns = []
    for compiler in compilers:
        untraced = time_all("untraced", [compiler.c, f"-I{calltape.path.parent.parent / 'include'}"])
        traced = time_all("traced", [calltape.path, "cc", *OPTIONS, compiler.c])
        columns.append([f"{after - before:.1f}" for before, after in zip(untraced, traced)])
    print_table("Nanoseconds added in the flight recorder", ["to", *(compiler.c for compiler in compilers)],
                [list(row) for row in zip(KINDS.values(), *columns)], labels=1)
