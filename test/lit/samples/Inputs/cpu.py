"""usage: cpu.py CALLTAPE TAPE [OPTIONS]

Lists, by name, the functions to which `report` gives 4 ms of CPU time or more, with their calls.
"""
import json
import subprocess
import sys

calltape, *words = sys.argv[1:]
report = json.loads(subprocess.run([calltape, "report", "--json", "--sort", "cpu", *words],
                                   stdout=subprocess.PIPE, check=True).stdout)
rows = report["functions"]
assert sum(row["cpu_ns"] for row in rows) == report["samples"]["cpu_ns"]
assert [row["cpu_ns"] for row in rows] == sorted((row["cpu_ns"] for row in rows), reverse=True)
for row in sorted(rows, key=lambda row: row["name"]):
    # Starting a program takes a while, which differs from one machine to the next.
    if row["cpu_ns"] >= 4e6 and row["name"] != "(kernel)":
        print(row["name"], row["calls"] if row["traced"] else "untraced")
