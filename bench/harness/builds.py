"""Builds programs, and redoes only the steps whose command or inputs have changed."""
import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.programs import WORKLOADS, Program
from harness.shell import Command, progress, run


@dataclass(frozen=True)
class Compiler:
    name: str
    c: str
    cxx: str
    plugin: str


COMPILERS = {
    "gcc": Compiler("gcc", "gcc-12", "g++-12", "calltape_gcc12.so"),
    "clang": Compiler("clang", "clang-19", "clang++-19", "calltape_llvm19.so"),
}


@dataclass(frozen=True)
class Recipe:
    """How to build any program for one tracer."""
    name: str
    flags: Sequence[str]
    launcher: Sequence[str | Path] = ()
    parts: Path | None = None  # calltape's plugins and runtime, if the launcher uses them.
    extra_sources: Sequence[Path] = ()


@dataclass(frozen=True)
class Build:
    program: Program
    compiler: Compiler
    recipe: Recipe
    work: Path

    @property
    def folder(self) -> Path:
        return self.work / "builds" / f"{self.program.name}-{self.compiler.name}-{self.recipe.name}"

    def object_for(self, source: Path) -> Path:
        return self.folder / f"{source.stem}.o"

    def command(self, rounds: int) -> list[str]:
        """To be run in `folder`, so that every build of a program sees the same arguments."""
        return ["./program", *self.program.arguments(rounds)]

    def text_bytes(self) -> int:
        """The size of the program's own code, without any runtime."""
        sections = run(["size", "-A", *map(self.object_for, self.program.sources)]).output
        return sum(int(line.split()[1]) for line in sections.splitlines() if line.startswith(".text"))

    def make(self) -> float:
        """Returns the processor time that it took."""
        self.folder.mkdir(parents=True, exist_ok=True)
        sources = [*self.program.sources, *self.recipe.extra_sources]
        headers = sorted([*self.program.tree.glob("*.h"), *WORKLOADS.glob("*.h")])
        plugin = self._parts(self.compiler.plugin)
        seconds = 0.0
        for source in sources:
            command = [*self._driver([source]), *self.program.compile_flags, "-c", source]
            seconds += make_if_changed(self.object_for(source), command, [source, *headers, *plugin])

        def link(output: Path, inputs: list[Path], *flags: str) -> float:
            return make_if_changed(output, [*self._driver(sources), *flags, *inputs, "-lm"],
                                   [*inputs, *plugin, *self._parts("libcalltape_*")])

        objects = [self.object_for(source) for source in sources]
        if self.program.library:
            count = len(self.program.files) - 1
            seconds += link(self.folder / "library.so", objects[:count], "-shared")
            objects[:count] = [self.folder / "library.so"]
        seconds += link(self.folder / "program", objects[::-1] if self.program.library else objects)
        if seconds:
            progress(f"built {self.folder.name}")
        return seconds

    def _driver(self, sources: list[Path]) -> Command:
        is_cxx = any(source.suffix == ".cc" for source in sources)
        return [*self.recipe.launcher, self.compiler.cxx if is_cxx else self.compiler.c, *self.recipe.flags]

    def _parts(self, pattern: str) -> list[Path]:
        return sorted(self.recipe.parts.glob(pattern)) if self.recipe.parts else []


def make_if_changed(output: Path, command: Command, inputs: Iterable[Path]) -> float:
    """Runs `command -o output` unless that was done with the same inputs. Returns its processor time."""
    digest = hashlib.sha256(repr(command).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    stamp = output.with_name(f"{output.name}.made-from")
    if output.exists() and stamp.exists() and stamp.read_text() == digest.hexdigest():
        return 0
    stamp.unlink(missing_ok=True)
    times = run(["bash", "-c", 'TIMEFORMAT="%U %S"; time "$@"', "-", *command, "-o", output]).errors
    stamp.write_text(digest.hexdigest())
    return sum(map(float, times.split()[-2:]))


def make_all(builds: Iterable[Build]) -> dict[Path, float]:
    """Returns the processor time of each, by its folder."""
    distinct = {build.folder: build for build in builds}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(distinct, pool.map(Build.make, distinct.values())))
