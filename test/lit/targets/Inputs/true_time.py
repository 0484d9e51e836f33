"""usage: true_time.py CALLTAPE TAPE < NANOSECONDS

Fails unless `nap` took its 50 ms, and no longer than its caller measured.
"""
import json
import subprocess
import sys

calltape, tape = sys.argv[1:]
report = json.loads(subprocess.check_output(
    [calltape, "report", "--json", tape]))["functions"]
[shown] = [row["total_ns"] for row in report if row["name"] == "nap"]
measured = int(input())
assert 50e6 * 0.999 <= shown <= measured * 1.001, (shown, measured)
