"""One lit suite: a compiler in one mode (-O0, -O2, -O2 with LTO).

CMakeLists.txt has the table of suites. A test runs in all that have its
folder. Those under gcc/ and clang/ run only with such a compiler, at -O2.
Files under Inputs/ are not tests.

Features, for REQUIRES, UNSUPPORTED and %if:
  gcc, clang        the suite's compiler; also with its version, as clang-14
  optimized, lto    its mode
  once              true in one suite only, for a test that needs no more
  native            its programs run without an emulator; otherwise there is
                    `emulated`, and aarch64, arm, hppa or sparc64
  both-compilers    %gcc and %clang both work
  gold, lld         -fuse-ld= finds that linker, and it can do this mode
  chromium          it is installed, or must be
  avx               the processor has AVX
  sampling          the kernel allows perf events, or must

Substitutions:
  %calltape               the tool
  %run PROGRAM ARGS       run it, under the suite's emulator if there is one
  %trace PROGRAM ARGS     record it and list its calls: see Inputs/trace.py
  %record PROGRAM ARGS    record it to %t.tape
  %alone PROGRAM ARGS     the same, as a flight recorder with a large ring
  %edges TAPE             list its calls and problems: see tape/Inputs/edges.py
  %exactly FILE           FileCheck, where each line of input must be expected
  %cc, %cxx               compile and link, traced, with the mode's flags
  %plain_cc, %plain_cxx   the same, untraced
  %compiler, %opt         the bare C compiler; the mode's flags
  %cxx_compiler           the bare C++ compiler
  %gprof, %processor      the target's gprof; an emulated one's feature
  %major                  the compiler's major version
  %gcc, %clang            a bare C compiler of each kind, whatever the suite
  %parts                  the folder of the plugins and the runtime
  %source_dir, %build_dir, %python, %cmake
Samples and context switches differ in each run, so `record` takes them only
with --sample-rate.
FileCheck, not, count and split-file are on the PATH.
"""
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
lit_config = globals()["lit_config"]

MODE_FLAGS = {"O0": "-O0", "O2": "-O2", "lto": "-O2 -flto"}

usable = [name for name, path in config.compilers.items() if path]

config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".c", ".cc", ".test"]
config.excludes = ["Inputs"] + [
    name for name in config.compilers
    if (name, "O2") != (config.compiler, config.mode)]
if any(config.folders) and "all" not in lit_config.params:
    config.excludes += set(os.listdir(config.test_source_root)).difference(
        config.folders)

processor = config.target.partition("-")[0]
emulator = []

if config.target:
    emulator = [f"qemu-{processor}"]
    if not shutil.which(emulator[0]):
        if os.environ.get("CI"):
            lit_config.fatal(f"{emulator[0]} is missing")
        config.unsupported = True
    config.environment["QEMU_LD_PREFIX"] = f"/usr/{config.target}"
    table = runpy.run_path(f"{config.test_source_root}/emulated.py")
    tests = table["tests_of"](config.name, lit_config.params)
    config.excludes = {
        entry.name for entry in Path(config.test_source_root).rglob("*")
    }.difference(*(test.parts for test in tests))

path = os.pathsep.join([str(Path(config.filecheck).resolve().parent),
                        config.environment["PATH"]])
config.environment["PATH"] = path
config.environment["CALLTAPE_SAMPLE_RATE"] = "0"


def can_sample():
    """Whether the kernel lets the recorder sample, which it says if not."""
    command = [config.tool, "record", "--sample-rate",
               "1", "-o", os.devnull, "--", "true"]
    return shutil.which(config.tool) and b"without CPU samples" not in (
        subprocess.run(command, capture_output=True).stderr)


features = {
    config.compiler: True,
    f"{config.compiler}-{config.major}": True,
    "optimized": config.mode != "O0",
    "lto": config.mode == "lto",
    "once": emulator or (usable and config.name == f"{usable[0]}-O2"),
    "native": not emulator,
    "emulated": emulator,
    processor: emulator,
    "both-compilers": len(usable) == len(config.compilers),
    "gold": shutil.which("ld.gold", path=path),
    # lld cannot load GCC's LTO plugin.
    "lld": shutil.which("ld.lld", path=path)
    and (config.compiler, config.mode) != ("gcc", "lto"),
    "chromium": shutil.which("chromium", path=path) or os.environ.get("CI"),
    "sampling": not emulator and (os.environ.get("CI") or can_sample()),
    "avx": not emulator
    and "avx" in Path("/proc/cpuinfo").read_text().split(),
}
config.available_features.update(
    name for name, present in features.items() if present)

calltape = shlex.quote(config.tool)
cc, cxx = (shlex.join([command, *config.target_flags])
           for command in (config.cc, config.cxx))
run = shlex.join([f"{config.test_source_root}/Inputs/emulate", *emulator]
                 if emulator else [])
flags = MODE_FLAGS[config.mode]
substitutions = {
    "calltape": calltape,
    "trace": shlex.join([sys.executable,
                         f"{config.test_source_root}/Inputs/trace.py"])
    + f" {calltape} {shlex.quote(' '.join(emulator))}",
    "run": run,
    "record": f"{calltape} record -o %t.tape -- {run}",
    "alone": f"env CALLTAPE_OUTPUT=%t.tape CALLTAPE_RING=64M {run}",
    "edges": shlex.join([sys.executable, "-S",
                         f"{config.test_source_root}/tape/Inputs/edges.py"])
    + f" {calltape}",
    "exactly": "FileCheck --match-full-lines --implicit-check-not='{{.}}'",
    "cc": f"{calltape} cc {cc} {flags}",
    "cxx": f"{calltape} cc {cxx} {flags}",
    "plain_cc": f"{cc} {flags}",
    "plain_cxx": f"{cxx} {flags}",
    "compiler": cc,
    "cxx_compiler": cxx,
    "processor": processor,
    "gprof": f"{config.target}-gprof" if emulator else "gprof",
    "major": str(config.major),
    "opt": flags,
    "gcc": shlex.quote(config.compilers["gcc"]),
    "clang": shlex.quote(config.compilers["clang"]),
    "parts": shlex.quote(config.parts_dir),
    "source_dir": shlex.quote(config.source_dir),
    "build_dir": shlex.quote(config.build_dir),
    "python": shlex.quote(sys.executable),
    "cmake": shlex.quote(config.cmake),
}
config.substitutions.extend(
    (rf"%{name}\b", text) for name, text in substitutions.items())
