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
    plugin_pattern: str


COMPILERS = {
    "gcc": Compiler("gcc", "gcc-12", "g++-12", "calltape_gcc*.so"),
    "clang": Compiler("clang", "clang-19", "clang++-19", "calltape_llvm*.so"),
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

    def make(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        sources = [*self.program.sources, *self.recipe.extra_sources]
        headers = sorted([*self.program.tree.glob("*.h"), *WORKLOADS.glob("*.h")])
        plugin = self._parts(self.compiler.plugin_pattern)
        for source in sources:
            command = [*self._driver([source]), *self.program.compile_flags, "-c", source]
            make_if_changed(self.object_for(source), command, [source, *headers, *plugin])
        objects = [self.object_for(source) for source in sources]
        if make_if_changed(self.folder / "program", [*self._driver(sources), *objects, "-lm"],
                           [*objects, *plugin, *self._parts("libcalltape_*")]):
            progress(f"built {self.folder.name}")

    def _driver(self, sources: list[Path]) -> Command:
        is_cxx = any(source.suffix == ".cc" for source in sources)
        return [*self.recipe.launcher, self.compiler.cxx if is_cxx else self.compiler.c, *self.recipe.flags]

    def _parts(self, pattern: str) -> list[Path]:
        return sorted(self.recipe.parts.glob(pattern)) if self.recipe.parts else []


def make_if_changed(output: Path, command: Command, inputs: Iterable[Path]) -> bool:
    """Runs `command -o output` unless that was done with the same inputs. Returns whether it ran."""
    digest = hashlib.sha256(repr(command).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    stamp = output.with_name(f"{output.name}.made-from")
    if output.exists() and stamp.exists() and stamp.read_text() == digest.hexdigest():
        return False
    stamp.unlink(missing_ok=True)
    run([*command, "-o", output])
    stamp.write_text(digest.hexdigest())
    return True


def make_all(builds: Iterable[Build]) -> None:
    distinct = {build.folder: build for build in builds}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(Build.make, distinct.values()))
