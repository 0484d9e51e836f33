"""usage: stacks.py CALLTAPE TAPE [FILTERS]

Lists the stacks of the samples in order, each with its milliseconds, and with `f*3` for `f;f;f`.
Fails if the traced functions of any stack do not follow calls that the tape shows.
"""
import itertools
import json
import subprocess
import sys

calltape, tape, *filters = sys.argv[1:]


def view(*words):
    return subprocess.run([calltape, *words, tape], stdout=subprocess.PIPE, text=True, check=True).stdout


def folded(*words):
    lines = view("export", "--format", "folded", "--weight", "cpu", "-o", "-", *words).splitlines()
    return [(stack.split(";"), int(time)) for stack, time in sorted(line.rsplit(" ", 1) for line in lines)]


traced = {row["name"] for row in json.loads(view("report", "--json"))["functions"] if row["traced"]}
edges = {(edge["caller"], edge["callee"]) for edge in json.loads(view("graph", "--json"))["edges"]}
edges |= {(caller, callee) for caller, between in edges if between not in traced
          for other, callee in edges if other == between}
called = {callee for caller, callee in edges if caller in traced}

for stack, _ in folded():
    calls = [name for name in stack if name in traced]
    assert not calls or calls[0] not in called, f"{stack} is not whole"
    assert edges.issuperset(itertools.pairwise(calls)), f"{stack} has a false caller"

for stack, time in folded(*filters):
    runs = [(name, len(list(group))) for name, group in itertools.groupby(stack)]
    print(";".join(name if count == 1 else f"{name}*{count}" for name, count in runs), round(time / 1e6))
