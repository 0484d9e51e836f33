"""Checks the edges of while_threads_run.c, as edges.py prints them.

After a switch a caller may be unknown, but never another function.
"""
import sys

CALLERS = {"main": None, "run": None, "on_alarm": "*",
           "left": "run", "right": "run",
           "left_leaf": "left", "right_leaf": "right"}

seen = set()
for line in sys.stdin:
    if line.startswith(("lost", "problem")):
        continue
    caller, _, callee, _ = line.split()
    if caller not in ("(none)", CALLERS[callee]):
        sys.exit(f"false edge: {line}")
    seen.add((caller, callee))
assert {("left", "left_leaf"), ("right", "right_leaf")} <= seen, seen
