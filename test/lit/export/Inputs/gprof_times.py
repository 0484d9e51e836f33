"""usage: gprof_times.py CALLTAPE TAPE PROGRAM GMON GPROF

Fails unless gprof's flat profile has the self times of `report`.
"""
import json
import re
import subprocess
import sys

calltape, tape, program, gmon, gprof = sys.argv[1:]
report = json.loads(subprocess.check_output(
    [calltape, "report", "--json", tape]))["functions"]
flat = subprocess.check_output([gprof, "-b", "-p", program, gmon], text=True)
rows = {name: (float(percent), float(seconds))
        for percent, seconds, name in re.findall(
            r"^ *([\d.]+) +[\d.]+ +([\d.]+) .* (\w+)$", flat, re.M)}
all_ns = sum(function["self_ns"] for function in report)
for function in report:
    percent, seconds = rows[function["name"]]
    assert abs(percent - 100 * function["self_ns"] / all_ns) < 0.01, flat
    assert abs(seconds - function["self_ns"] / 1e9) < 0.006, flat
