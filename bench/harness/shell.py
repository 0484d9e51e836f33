"""Running commands, and folders to run them in."""
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class Failure(Exception):
    """Ends a script with a message and no traceback."""


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str
    seconds: float


def attempt(command: Command, folder: Path | None = None, environment: Mapping[str, str] = {}) -> Outcome:
    """Runs a command to its end. `environment` is added to ours, less any settings of calltape's."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CALLTAPE")}
    start = time.perf_counter()
    try:
        result = subprocess.run(command, cwd=folder, env={**inherited, **environment}, capture_output=True,
                                stdin=subprocess.DEVNULL, text=True, errors="replace")
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    return Outcome(result.returncode, result.stdout, result.stderr, time.perf_counter() - start)


def run(command: Command, folder: Path | None = None, environment: Mapping[str, str] = {}) -> Outcome:
    """Like `attempt`, for a command that must succeed."""
    outcome = attempt(command, folder, environment)
    if outcome.status != 0:
        raise Failure(f"status {outcome.status} from {shlex.join(map(str, command))}\n"
                      f"{(outcome.errors or outcome.output)[-3000:]}")
    return outcome


def fresh_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
