"""usage: check_exports.py CALLTAPE TAPE [OPTION...]

Exports the tape in every format but gmon and html, reads each with another
project's reader, and fails unless all have the numbers of `report` and
`graph`. Then prints the timeline, the edges, and each format's notes.
"""
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import readers
from readers import NO_CALLER, Profile

calltape, *arguments = sys.argv[1:]


def output_of(*command):
    return subprocess.run([calltape, *command, *arguments], check=True,
                          capture_output=True).stdout


def exported(name):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        output_of("export", "--format", name, "-o", path)
        return getattr(readers, name)(path)


def printable(name):
    return name and "".join(
        each if each.isprintable() else f"\\x{ord(each):02x}" for each in name)


def own_profile():
    profile = Profile("calls", "self_ns", "total_ns", "edges")
    for function in json.loads(output_of("report", "--json"))["functions"]:
        for key in ("calls", "self_ns", "total_ns"):
            getattr(profile, key)[printable(function["name"])] = function[key]
    for edge in json.loads(output_of("graph", "--json"))["edges"]:
        caller = printable(edge["caller"]) or NO_CALLER
        profile.edges[caller, printable(edge["callee"])] += edge["calls"]
    return profile


def profile_of(events):
    profile = Profile("calls", "self_ns", "total_ns", "edges")
    stacks = defaultdict(list)
    for event in events:
        stack = stacks[event.thread]
        if event.kind == "B":
            if event.facts.get("start") not in ("resumed", "before_tape"):
                around = stack[-1].name if stack else NO_CALLER
                profile.calls[event.name] += 1
                caller = event.facts.get("caller", around)
                profile.edges[caller, event.name] += 1
            stack.append(event)
        elif event.kind == "E":
            begin = stack.pop()
            length = event.time - begin.time
            profile.self_ns[begin.name] += length
            if stack:
                profile.self_ns[stack[-1].name] -= length
            if all(outer.name != begin.name for outer in stack):
                profile.total_ns[begin.name] += length
    assert not any(stacks.values())
    return profile


def compare(name, key, found, wanted):
    differences = {each: (found[each], wanted[each])
                   for each in {*found, *wanted}
                   if found[each] != wanted[each]}
    assert not differences, f"{name} differs in {key}: {differences}"


def check_profile(name, profile, own, skipped=()):
    for key in ("calls", "self_ns", "total_ns"):
        if getattr(profile, key) is not None and key not in skipped:
            compare(name, key, getattr(profile, key), getattr(own, key))
    if profile.edges is None:
        return
    edges = Counter()
    if name == "callgrind":
        # It counts a call that began before the tape, to keep its time.
        edges.update(edge for edge, calls in profile.edges.items()
                     if calls == 1 and own.edges[edge] == 0)
    for (caller, callee), calls in own.edges.items():
        # A stack cannot name a caller that a filter took away.
        if name in ("pprof", "timeline") and caller not in own.calls:
            caller = NO_CALLER
        if name != "dot" or caller != NO_CALLER:
            edges[caller, callee] += calls
    compare(name, "edges", profile.edges, edges)


def by_thread(events):
    return sorted(events, key=lambda event: (event.thread or (), event.time))


def main():
    own = own_profile()
    events = by_thread(exported("perfetto"))
    assert events == by_thread(exported("chrome"))
    ctf_events = by_thread(exported("ctf"))
    assert [each[:4] for each in events] == [each[:4] for each in ctf_events]
    check_profile("timeline", profile_of(events), own)

    thread = ()
    for event, ctf_event in zip(events, ctf_events):
        if event.thread != thread:
            thread = event.thread
            print("thread", *(thread or ["of counters"]))
        text = ctf_event.facts.get("text")
        if text is None:
            assert event.facts == ctf_event.facts
        else:
            assert re.findall(r"(?:^|; )(\w+)=", text) == list(event.facts)
        print(event.kind, event.name, json.dumps(event.facts), text or "")
    for (caller, callee), calls in sorted(own.edges.items()):
        print(f"{caller} -> {callee} {calls}")

    # In a tree, the time of a resumed call or of a later lap of tail calls
    # is under its true caller, and not under the calls that are open.
    moved = any("caller" in event.facts for event in events)
    for name in ("pprof", "folded", "callgrind", "dot"):
        profile = exported(name)
        if name == "callgrind":
            # It also sums the calls of a caller that a filter took away.
            for caller in profile.total_ns.keys() - own.calls.keys():
                del profile.total_ns[caller]
        in_tree = moved and name in ("pprof", "folded")
        check_profile(name, profile, own, ["total_ns"] if in_tree else [])
        for note in profile.notes:
            print(f"{name}: {note}")


main()
