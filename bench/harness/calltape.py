"""The calltape command."""
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.builds import Recipe
from harness.shell import Command, Failure, run


@dataclass(frozen=True)
class Calltape:
    path: Path

    def recipe(self, level: str) -> Recipe:
        return Recipe(level, ["-O2"], launcher=[self.path, "cc", "--level", level],
                      parts=self.path.parent.parent / "lib" / "calltape")

    def recipe_with_flags(self) -> Recipe:
        return replace(self.recipe("binary"), name="flags", launcher=(),
                       flags_command=[self.path, "flags", "--level", "binary"])

    def recipe_with_cmake(self) -> Recipe:
        return replace(self.recipe("binary"), name="cmake", cmake_call="calltape_instrument({} LEVEL binary)")

    def record(self, tape: Path, exact: bool = False) -> Command:
        """What goes before a program's command."""
        return [self.path, "record", *(["--exact"] if exact else []), "-o", tape, "--"]

    def functions(self, tape: Path) -> list[Any]:
        """The rows of the report. Fails if the tape is not whole."""
        report = self._view("report", tape)
        if report["lost_events"]:
            raise Failure(f"{tape} lost {report['lost_events']} events")
        return list(report["functions"])

    def calls(self, tape: Path) -> int:
        return sum(function["calls"] for function in self.functions(tape))

    def stamped_share(self, tape: Path) -> float:
        return float(self._view("info", tape)["stamped_share"])

    def _view(self, name: str, tape: Path) -> Any:
        return json.loads(run([self.path, name, "--json", tape]).output)
