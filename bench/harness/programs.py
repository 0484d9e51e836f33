"""The programs that are measured. Each takes a number of rounds and prints the same result on every run."""
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import debian
from harness.shell import Failure, fresh_folder, progress, run

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"


@dataclass(frozen=True)
class Program:
    name: str
    tree: Path  # The third party's code. It is also the include path.
    files: list[str]  # What to compile there.
    main: Path | None = None
    script: Path | None = None
    flags: list[str] = field(default_factory=list)
    threads: int = 1  # How many do the work side by side.
    library: bool = False  # All files but the last go into a shared library.
    few_calls: bool = False  # Its slowdown counts, and not the cost of a call.
    # File, old text, new text: what it takes to make the same calls whatever the addresses and the time.
    determinism_edits: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def sources(self) -> list[Path]:
        return [self.tree / name for name in self.files] + ([self.main] if self.main else [])

    @property
    def compile_flags(self) -> list[str]:
        return [f"-I{self.tree}", *self.flags]

    def arguments(self, rounds: int) -> list[str]:
        return ([str(self.script)] if self.script else []) + [str(rounds)]


def lua(work: Path) -> Program:
    tree = debian.upstream_source("lua5.4", work) / "src"
    return Program(
        "lua", tree, sorted(path.name for path in tree.glob("*.c") if path.name != "luac.c"),
        script=WORKLOADS / "workload.lua", flags=["-DLUA_USE_POSIX"],
        determinism_edits=[
            ("llimits.h", "((unsigned int)((size_t)(p) & UINT_MAX))", "0u"),
            ("lstate.c", "g->seed = luai_makeseed(L);", "g->seed = 0;"),
            ("ltablib.c", "rnd = l_randomizePivot();", "rnd = 0;"),
        ])


def json(_work: Path) -> Program:
    debian.require("nlohmann-json3-dev")
    return Program("json", WORKLOADS, [], main=WORKLOADS / "json_main.cc", flags=["-std=c++20"])


def duktape(_work: Path) -> Program:
    debian.require("duktape-dev")
    return Program(
        "duktape", Path("/usr/share/duktape"), ["duktape.c"],
        main=WORKLOADS / "duktape_main.c", script=WORKLOADS / "workload.js",
        determinism_edits=[
            ("duktape.c", "res->hash_seed = (duk_uint32_t) (duk_uintptr_t) res;", "res->hash_seed = 0;"),
            ("duk_config.h", "#define DUK_USE_LITCACHE_SIZE 256", "#undef DUK_USE_LITCACHE_SIZE"),
            ("duk_config.h", "#undef DUK_USE_GET_RANDOM_DOUBLE", "#define DUK_USE_GET_RANDOM_DOUBLE(x) 0.5"),
        ])


def sqlite(work: Path) -> Program:
    tree = work / "sources" / "sqlite-amalgamation"
    if not tree.exists():
        debian.require("make", "tcl")
        source = debian.upstream_source("sqlite3", work)
        progress("making SQLite's amalgamation")
        scratch = fresh_folder(tree.with_suffix(".scratch"))
        run([source / "configure", "--disable-tcl"], scratch)
        run(["make", "sqlite3.c"], scratch)
        scratch.rename(tree)
    return Program(
        "sqlite", tree, ["sqlite3.c"], main=WORKLOADS / "sqlite_main.c", script=WORKLOADS / "workload.sql",
        # With intrinsics, SQLite would call different functions under GCC and under Clang.
        flags=["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_TEMP_STORE=3",
               "-DSQLITE_DISABLE_INTRINSIC"])


def zstd(work: Path) -> Program:
    tree = debian.upstream_source("libzstd", work) / "lib"
    files = [f"{part}/{path.name}" for part in ("common", "compress", "decompress")
             for path in sorted((tree / part).glob("*.c"))]
    return Program("zstd", tree, files, main=WORKLOADS / "zstd_main.c", flags=["-DZSTD_DISABLE_ASM"],
                   few_calls=True)


def templates(_work: Path) -> Program:
    return Program("templates", WORKLOADS, [], main=WORKLOADS / "templates_main.cc", flags=["-std=c++20"])


def numeric(_work: Path) -> Program:
    return Program("numeric", WORKLOADS, [], main=WORKLOADS / "numeric_main.c", flags=["-O3"], few_calls=True)


def duktape_threads(work: Path) -> Program:
    return replace(duktape(work), name="duktape-threads", flags=["-DTHREADS=2"], threads=2)


def lua_shared(work: Path) -> Program:
    program = lua(work)
    files = [*(name for name in program.files if name != "lua.c"), "lua.c"]
    return replace(program, name="lua-shared", files=files, flags=[*program.flags, "-fPIC"], library=True)


# Those that make many calls, on one thread, in an executable.
CORE_PROGRAMS: dict[str, Callable[[Path], Program]] = {
    "lua": lua, "json": json, "duktape": duktape, "sqlite": sqlite}
PROGRAMS: dict[str, Callable[[Path], Program]] = {
    **CORE_PROGRAMS, "templates": templates, "zstd": zstd, "numeric": numeric,
    "duktape-threads": duktape_threads, "lua-shared": lua_shared}


def with_lto(program: Program) -> Program:
    return replace(program, name=f"{program.name}-lto", flags=[*program.flags, "-flto"])


def deterministic(program: Program, work: Path) -> Program:
    """A copy of the program with its determinism edits made."""
    name = f"{program.name}-deterministic"
    tree = fresh_folder(work / "sources" / name)
    for path in program.tree.glob("*.[ch]"):
        shutil.copy(path, tree)
    for file, old, new in program.determinism_edits:
        text = (tree / file).read_text()
        if old not in text:
            raise Failure(f"{program.tree / file} is not the expected version: it lacks `{old}`")
        (tree / file).write_text(text.replace(old, new))
    return replace(program, name=name, tree=tree)
