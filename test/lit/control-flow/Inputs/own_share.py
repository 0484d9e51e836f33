"""Reads `calltape report --json`. Fails unless the functions named take far longer than the wrappers.

Medians are compared, so that a busy machine changes nothing.
"""
import json
import sys

medians = {function["name"]: function["median_ns"] for function in json.load(sys.stdin)["functions"]}
long = [medians[name] for name in sys.argv[1:]]
short = [medians["lock"], medians["release"]]
if min(long) < 10 * max(short):
    sys.exit(f"the wrappers have their callers' time: {medians}")
