"""The ways to run a program that are compared. Each knows its build, its command and its own call count."""
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import debian
from harness.builds import Build, Compiler, Recipe, make_if_changed
from harness.calltape import Calltape
from harness.shell import Command, Outcome, fresh_folder, run

PROBES = Path(__file__).resolve().parent.parent / "probes"
READ_ONLY_CODE = PROBES.parent.parent / "test/lit/switching/Inputs/read_only_code.c"
SLOW_FUNCTIONS = ("luaD_pcall", "*::parser::parse", "duk_pcall", "sqlite3_step")
VARIANTS = ("binary", "flags", "cmake", "source", "exact", "record", "ring", "slow", "off", "unpatched",
            "uftrace", "xray")


@dataclass(frozen=True)
class Census:
    """What a tracer records in one run."""
    calls: int
    stamped_share: float | None = None
    stored_bytes: int | None = None


class Tracer:
    """As it stands, runs the program untraced."""
    title = "untraced"
    recipe = Recipe("untraced", ["-O2"])

    def suits(self, _compiler: Compiler) -> bool:
        return True

    def prefix(self, _output: Path) -> Command:
        return []

    def environment(self, _output: Path) -> Mapping[str, str]:
        return {}

    def run(self, build: Build, rounds: int) -> Outcome:
        """Leaves what was recorded at `output_of(build)`."""
        output = discard_output(build)
        return run([*self.prefix(output), *build.command(rounds)], build.folder, self.environment(output))

    def census(self, _build: Build, _rounds: int) -> Census:
        return Census(0)


class CalltapeRecord(Tracer):
    def __init__(self, calltape: Calltape, level: str, exact: bool = False) -> None:
        self.title = "calltape record"
        self.recipe = calltape.recipe(level)
        self.calltape = calltape
        self.exact = exact

    def prefix(self, output: Path) -> Command:
        return self.calltape.record(output, exact=self.exact)

    def report_command(self, output: Path) -> Command:
        return [self.calltape.path, "report", output]

    def census(self, build: Build, rounds: int) -> Census:
        self.run(build, rounds)
        tape = output_of(build)
        return Census(self.calltape.calls(tape), self.calltape.stamped_share(tape), tape.stat().st_size)


class CalltapeFlightRecorder(Tracer):
    def __init__(self, calltape: Calltape, level: str, exact: bool = False) -> None:
        self.title = f"calltape {level}{', exact' if exact else ''}"
        self.lossless = CalltapeRecord(calltape, level, exact)
        self.recipe = self.lossless.recipe

    def environment(self, output: Path) -> Mapping[str, str]:
        return {"CALLTAPE_OUTPUT": str(output), **({"CALLTAPE": "exact"} if self.lossless.exact else {})}

    def census(self, build: Build, rounds: int) -> Census:
        # The ring keeps only the newest calls.
        return replace(self.lossless.census(build, rounds), stored_bytes=None)


class CalltapeVariant(CalltapeFlightRecorder):
    """Runs the binary-level build after other words, or with other variables."""

    def __init__(self, calltape: Calltape, title: str, prefix: Callable[[Path], Command],
                 environment: Mapping[str, str] = {}) -> None:
        super().__init__(calltape, "binary")
        self.title = title
        self.make_prefix = prefix
        self.variables = environment

    def prefix(self, output: Path) -> Command:
        return self.make_prefix(output)

    def environment(self, _output: Path) -> Mapping[str, str]:
        return self.variables

    def census(self, build: Build, rounds: int) -> Census:
        return Census(super().census(build, rounds).calls)


class Uftrace(Tracer):
    title = "uftrace record"
    recipe = Recipe("uftrace", ["-O2", "-pg", "-mfentry"])
    BYTES_PER_CALL = 32  # A record for the entry and one for the exit.

    def __init__(self) -> None:
        debian.require("uftrace")

    def prefix(self, output: Path) -> Command:
        return ["uftrace", "record", "--no-libcall", "--no-event", "-d", output]

    def report_command(self, output: Path) -> Command:
        return ["uftrace", "report", "--no-pager", "-d", output]

    def census(self, build: Build, rounds: int) -> Census:
        self.run(build, rounds)
        output = output_of(build)
        # Its report gives the same number, but takes longer than the recording.
        calls = sum(path.stat().st_size for path in output.glob("[0-9]*.dat")) // self.BYTES_PER_CALL
        return Census(calls, 1.0, sum(path.stat().st_size for path in output.iterdir()))


class XRay(Tracer):
    title = "XRay flight recorder"
    recipe = Recipe(
        "xray", ["-O2", "-fxray-instrument", "-fxray-instruction-threshold=1", "-fxray-modes=xray-fdr"],
        extra_sources=[PROBES / "xray_start.cc"])

    def __init__(self) -> None:
        debian.require("libclang-rt-19-dev")

    def suits(self, compiler: Compiler) -> bool:
        return compiler.name == "clang"

    def census(self, build: Build, rounds: int) -> Census:
        return Census(int(run(build.command(rounds), build.folder, {"COUNT_XRAY_CALLS": "1"}).errors), 1.0)


def make_tracer(variant: str, calltape: Calltape, work: Path) -> Tracer:
    def recording(*options: str) -> Tracer:
        return CalltapeVariant(calltape, f"calltape record {options[0]}",
                               lambda output: [calltape.path, "record", *options, "-o", output, "--"])

    match variant:
        case "binary" | "source":
            return CalltapeFlightRecorder(calltape, variant)
        case "flags" | "cmake":
            tracer = CalltapeFlightRecorder(calltape, "binary")
            tracer.title = f"calltape binary, {variant}"
            tracer.recipe = (calltape.recipe_with_flags() if variant == "flags"
                             else calltape.recipe_with_cmake())
            return tracer
        case "exact":
            return CalltapeFlightRecorder(calltape, "binary", exact=True)
        case "record":
            return CalltapeRecord(calltape, "binary")
        case "ring":
            return recording("--ring", "16M")
        case "slow":
            # One function of each program, whose calls are all watched.
            return recording(*(word for name in SLOW_FUNCTIONS for word in ("--slow", f"{name}>5ms")))
        case "off":
            return CalltapeVariant(calltape, "calltape off", lambda _: [], {"CALLTAPE": "off"})
        case "unpatched":
            sandbox = work / "read_only_code"
            work.mkdir(exist_ok=True)
            make_if_changed(sandbox, ["cc", READ_ONLY_CODE], [READ_ONLY_CODE])
            return CalltapeVariant(calltape, "calltape off, unpatched", lambda _: [sandbox],
                                   {"CALLTAPE": "off"})
        case "uftrace":
            return Uftrace()
        case _:
            return XRay()


def output_of(build: Build) -> Path:
    return build.folder / "output" / "trace"


def discard_output(build: Build) -> Path:
    """Traces take up to gigabytes. Returns where the next one goes."""
    fresh_folder(output_of(build).parent)
    return output_of(build)
