"""Builds programs, and redoes only the steps whose command or inputs have changed."""
import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.programs import WORKLOADS, Program
from harness.shell import Command, fresh_folder, progress, run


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
    parts: Path | None = None  # calltape's plugins and runtime, if the build uses them.
    extra_sources: Sequence[Path] = ()
    flags_command: Sequence[str | Path] = ()  # Prints more flags, given the compiler.
    cmake_call: str = ""  # If set, CMake builds the program and makes this call for each target.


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
        """The size of the linked code. calltape's runtime is in another section."""
        sections = run(["size", "-A", self.folder / "program", *self.folder.glob("*.so")]).output
        return sum(int(line.split()[1]) for line in sections.splitlines() if line.startswith(".text"))

    def make(self) -> float:
        """Returns the processor time that it took."""
        self.folder.mkdir(parents=True, exist_ok=True)
        seconds = self._make_with_cmake() if self.recipe.cmake_call else self._make_step_by_step()
        if seconds:
            progress(f"built {self.folder.name}")
        return seconds

    def _make_step_by_step(self) -> float:
        sources = [*self.program.sources, *self.recipe.extra_sources]
        asks = self.recipe.flags_command
        flags = [*self.program.compile_flags, *(run([*asks, self.compiler.c]).output.split() if asks else [])]
        headers = sorted([*self.program.tree.glob("*.h"), *WORKLOADS.glob("*.h")])
        plugin = self._parts(self.compiler.plugin)
        seconds = 0.0
        for source in sources:
            command = [*self._driver([source]), *flags, "-c", source]
            seconds += make_if_changed(self.object_for(source), command, [source, *headers, *plugin])

        def link(output: Path, inputs: list[Path], *mode: str) -> float:
            return make_if_changed(output, [*self._driver(sources), *mode, *inputs, *flags, "-lm"],
                                   [*inputs, *plugin, *self._parts("libcalltape_*")])

        objects = [self.object_for(source) for source in sources]
        if self.program.library:
            count = len(self.program.files) - 1
            seconds += link(self.folder / "library.so", objects[:count], "-shared")
            objects[:count] = [self.folder / "library.so"]
        return seconds + link(self.folder / "program", objects[::-1] if self.program.library else objects)

    def _make_with_cmake(self) -> float:
        """Always builds anew. The time leaves out CMake's own start."""
        assert self.recipe.parts
        sources = [f'"{source}"' for source in self.program.sources]
        shared = sources[:-1] if self.program.library else []
        flags = " ".join([*self.recipe.flags, *self.program.compile_flags])
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(bench C CXX)", "find_package(calltape REQUIRED)",
                 f"add_compile_options({flags})", f"add_link_options({flags})", "link_libraries(m)"]
        if shared:
            lines += [f"add_library(shared SHARED {' '.join(shared)})", self.recipe.cmake_call.format("shared"),
                      "link_libraries(shared)"]
        lines += [f"add_executable(program {' '.join(sources[len(shared):])})",
                  self.recipe.cmake_call.format("program")]
        (fresh_folder(self.folder) / "CMakeLists.txt").write_text("\n".join(lines))
        run(["cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={self.recipe.parts.parents[1]}",
             f"-DCMAKE_C_COMPILER={self.compiler.c}", f"-DCMAKE_CXX_COMPILER={self.compiler.cxx}", "."], self.folder)
        return processor_time(["ninja", "-j1", "-C", self.folder])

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
    seconds = processor_time([*command, "-o", output])
    stamp.write_text(digest.hexdigest())
    return seconds


def processor_time(command: Command) -> float:
    times = run(["bash", "-c", 'TIMEFORMAT="%U %S"; time "$@"', "-", *command]).errors
    return sum(map(float, times.split()[-2:]))


def make_all(builds: Iterable[Build]) -> dict[Path, float]:
    """Returns the processor time of each, by its folder."""
    distinct = {build.folder: build for build in builds}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(distinct, pool.map(Build.make, distinct.values())))
