"""What tracing adds to a build, and to the start and exit of a program that does nothing."""
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness.builds import Build, Compiler, make_all
from harness.calltape import Calltape
from harness.programs import Program
from harness.script import print_table
from harness.shell import Command, fresh_folder, run
from harness.tracers import Tracer

STARTS = 200


def measure_builds(programs: Sequence[Program], compilers: Sequence[Compiler], tracers: Sequence[Tracer],
                   repetitions: int, work: Path) -> None:
    """Builds everything anew each time. Other work on the machine only adds time, so the least counts."""
    recipes = {tracer.recipe.name: tracer.recipe for tracer in tracers if tracer.recipe.parts}
    rows = [[Build(program, compiler, recipe, work) for recipe in (Tracer.recipe, *recipes.values())]
            for program in programs for compiler in compilers]
    builds = [build for row in rows for build in row]
    runs = []
    for _ in range(repetitions):
        for build in builds:
            fresh_folder(build.folder)
        runs.append(make_all(builds))
    seconds = {build.folder: min(times[build.folder] for times in runs) for build in builds}
    print_table(f"Processor time to build, the least of {repetitions}, and size of the code",
                ["program", "compiler", "seconds untraced",
                 *(f"{what}, {name}" for what in ("time", "code") for name in recipes)],
                [[untraced.program.name, untraced.compiler.c, f"{seconds[untraced.folder]:.1f}",
                  *(f"{seconds[build.folder] / seconds[untraced.folder] - 1:+.0%}" for build in traced),
                  *(f"{build.text_bytes() / untraced.text_bytes() - 1:+.0%}" for build in traced)]
                 for untraced, *traced in rows], labels=2)


def measure_starts(calltape: Calltape, compiler: Compiler, work: Path) -> None:
    folder = fresh_folder(work / "starts")
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    flags = run([calltape.path, "flags", compiler.c]).output.split()
    run([compiler.c, "-O2", "empty.c", "-o", "untraced"], folder)
    run([calltape.path, "cc", compiler.c, "-O2", "empty.c", "-o", "launcher"], folder)
    run([compiler.c, "-O2", "empty.c", *flags, "-o", "flags"], folder)
    commands: dict[str, Command] = {
        "untraced": ["./untraced"],
        "flight recorder, linked in": ["./launcher"],
        "flight recorder, shared": ["./flags"],
        "`record`": [*calltape.record(folder / "empty.tape"), "./launcher"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(STARTS):
        for name, command in commands.items():
            times[name].append(run(command, folder, {"CALLTAPE_OUTPUT": "empty.tape"}).seconds)
    untraced = median(times.pop("untraced"))
    print_table(f"Start and exit of an empty program, medians of {STARTS}", ["run", "ms added"],
                [[name, f"{(median(seconds) - untraced) * 1e3:.2f}"] for name, seconds in times.items()],
                labels=1)
