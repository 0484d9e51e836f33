"""Reads each export with another project's reader, into one of two shapes."""
import codecs
import html
import json
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path
from xml.etree import ElementTree

# `kind` is B, E, counter, or the kind of an instant. A counter's thread is
# not kept by every format, and so is None.
Event = namedtuple("Event", "thread time kind name facts")
NO_CALLER = "(no known caller)"


class Profile:
    """Sums by function. What a format does not hold stays None."""

    def __init__(self, *kept):
        for name in ("calls", "self_ns", "total_ns", "edges"):
            setattr(self, name, Counter() if name in kept else None)
        self.notes = []


def run(*command, stdin=None):
    result = subprocess.run(command, stdin=stdin, capture_output=True)
    assert result.returncode == 0 and not result.stderr, result
    return result.stdout.decode()


def unescape(text):
    return codecs.escape_decode(text.replace("\\?", "?").encode())[0].decode()


def text_message(lines):
    message = {}
    for line in lines:
        line = line.strip()
        if line == "}":
            break
        key, _, value = line.partition(" ")
        if value == "{":
            value = text_message(lines)
        elif value.startswith('"'):
            value = unescape(value[1:-1])
        assert not key[0].isdigit(), f"unknown field {line}"
        message.setdefault(key.rstrip(":"), []).append(value)
    return message


def perfetto(path):
    with open(path, "rb") as trace:
        text = run("protoc", "--decode=Trace", f"-I{Path(__file__).parent}",
                   "perfetto.proto", stdin=trace)
    tracks, interned, events, depths = {}, {}, [], Counter()

    def look_up(table, message, key):
        return interned[table, message[key][0]]["text"][0]

    def named(annotations):
        return {look_up("annotation_name", each, "name_id"): value_of(each)
                for each in annotations}

    def value_of(annotation):
        if "string_id" in annotation:
            return look_up("annotation_string", annotation, "string_id")
        if "field" in annotation:
            return named(annotation["field"])
        if "element" in annotation:
            return list(map(value_of, annotation["element"]))
        kinds = {"bool": "true".__eq__, "unsigned": int, "signed": int,
                 "double": float, "string": str,
                 "pointer": lambda n: hex(int(n)) if int(n) else "NULL"}
        (kind,) = kinds.keys() & annotation.keys()
        return kinds[kind](annotation[kind][0])

    for packet in text_message(iter(text.split("\n")[:-1]))["packet"]:
        for track in packet.get("track", []):
            tracks[track["id"][0]] = track
        for table, (entry,) in packet.get("interned", [{}])[0].items():
            interned[table, entry["id"][0]] = entry
        for event in packet.get("event", []):
            time, track = int(packet["timestamp"][0]), tracks[event["track"][0]]
            thread = (0, 0, "calltape")
            owner = tracks[track["parent"][0]] if "parent" in track else track
            for each in owner.get("thread", []):
                thread = (int(each["pid"][0]), int(each["tid"][0]),
                          each["name"][0])
            kind, name = event["type"][0], ""
            facts = named(event.get("annotation", []))
            depths[track["id"][0]] += {"BEGIN": 1, "END": -1}.get(kind, 0)
            assert 0 <= depths[track["id"][0]] < 255
            if kind == "BEGIN":
                name = look_up("event_name", event, "name_id")
                for location in event.get("location_id", []):
                    assert ("location", location) in interned
            if kind == "COUNTER":
                assert "process" in tracks[track["parent"][0]]
                events.append(Event(None, time, "counter", track["name"][0],
                                    {"value": float(event["value"][0])}))
            elif kind == "INSTANT":
                events.append(Event(thread, time, event["category"][0],
                                    event["name"][0], {}))
            else:
                events.append(Event(thread, time, kind[0], name, facts))
    return events


def chrome(path):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    names, events = {(0, 0): "calltape"}, []
    trace = json.loads(path.read_bytes().decode(), parse_constant=refuse)
    for event in trace["traceEvents"]:
        ids, phase = (event["pid"], event["tid"]), event["ph"]
        if phase == "M":
            if event["name"] == "thread_name":
                names[ids] = event["args"]["name"]
            continue
        events.append(Event(
            None if phase == "C" else (*ids, names[ids]),
            round(event["ts"] * 1000),
            {"C": "counter", "i": event.get("cat")}.get(phase, phase),
            event.get("name", ""), event.get("args", {})))
    return events


def ctf(path):
    """The facts of a call are one string, under the key `text`."""
    events = []
    for line in run("babeltrace2", "--clock-cycles", path).split("\n")[:-1]:
        time, name = re.match(r"\[(\d+)\] \S+ \w+:(\w+):", line).groups()
        fields = {key: unescape(text) if number == "" else number
                  for key, text, number in re.findall(
                      r'(\w+) = (?:"((?:[^"\\]|\\.)*)"|([^\s,]+))', line)}
        thread = (int(fields["vpid"]), int(fields["vtid"]), fields["procname"])
        if name == "counter":
            event = (None, int(time), name, fields["name"],
                     {"value": float(fields["value"])})
        elif name == "note":
            event = (thread, int(time), fields["kind"], fields["text"], {})
        else:
            event = (thread, int(time), "B" if name == "func_entry" else "E",
                     fields.get("name", ""), {"text": fields["facts"]})
        events.append(Event(*event))
    return events


def add_stack(profile, stack, self_ns):
    profile.self_ns[stack[-1]] += self_ns
    for name in set(stack):
        profile.total_ns[name] += self_ns


def pprof(path):
    profile = Profile("calls", "self_ns", "total_ns", "edges")
    text = run("pprof", "-raw", path)
    profile.notes = re.findall(r"^Comment: (.*)", text, re.M)
    assert "\ncalls/count wall/nanoseconds\n" in text
    samples, locations = text.split("\nLocations\n")
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*?) (?:/.*|\S*):\d+ s=",
                            locations, re.M))
    for calls, self_ns, ids in re.findall(r"^ *(\d+) +(\d+): ([\d ]+)$",
                                          samples, re.M):
        stack = [NO_CALLER] + [names[each] for each in ids.split()][::-1]
        add_stack(profile, stack[1:], int(self_ns))
        profile.calls[stack[-1]] += int(calls)
        profile.edges[stack[-2], stack[-1]] += int(calls)
    return profile


def folded(path):
    profile = Profile("self_ns", "total_ns")
    for line in path.read_bytes().decode().split("\n")[:-1]:
        stack, self_ns = line.rsplit(" ", 1)
        add_stack(profile, [name.replace("\\x3b", ";").replace("\\x20", " ")
                            for name in stack.split(";")], int(self_ns))
    # The flame graph must show every function, and the whole time.
    # It draws angle brackets as round ones.
    svg = run("flamegraph.pl", "--minwidth", "0", "--countname", "ns", path)
    frames = re.findall(r"<title>(.*?) \(([\d,]+) ns, ", svg)
    assert ("all", f"{sum(profile.self_ns.values()):,}") in frames
    shown = {html.unescape(name).replace("\\x3b", ";").replace("\\x20", " ")
             for name, _ in frames}
    assert shown == {name.translate(str.maketrans("<>", "()"))
                     for name in ["all", *profile.total_ns]}, shown
    return profile


def callgrind(path):
    profile = Profile("self_ns", "total_ns", "edges")

    def rows(*options):
        text = run("callgrind_annotate", "--auto=no", "--threshold=100",
                   "--show-percs=no", *options, path)
        profile.notes = re.findall(r"^(?:Problem|Times): (.*)", text, re.M)
        for cost, mark, name, calls in re.findall(
                r"^ *([\d,]+) +([*>]?) *[^:\n]*:(.*?)(?: \(([\d,]+)x\))?"
                r"(?: \[[^\]]*\])?$", text.split("file:function")[1], re.M):
            yield mark, name, int(cost.replace(",", "")), calls

    for _, name, cost, _ in rows():
        profile.self_ns[name] += cost
    for mark, name, cost, calls in rows("--inclusive=yes", "--tree=calling"):
        if mark == "*":
            caller = name
            profile.total_ns[name] = cost
        else:
            profile.edges[caller, name] += int(calls.replace(",", ""))
    del profile.total_ns[NO_CALLER]
    return profile


def dot(path):
    profile = Profile("calls", "edges")
    svg = ElementTree.fromstring(run("dot", "-Tsvg", path))
    profile.notes = [text.text for text in svg.findall("{*}g/{*}text")][1:]
    names = {}
    for kind in ("node", "edge"):
        for group in svg.findall(f".//{{*}}g[@class='{kind}']"):
            title = group.find("{*}title").text
            lines = [text.text for text in group.findall("{*}text")]
            if kind == "node":
                names[title] = lines[0]
                for line in lines[1:2]:
                    profile.calls[lines[0]] = int(re.sub(r"\D", "", line))
            elif lines[0] != "began earlier":
                edge = tuple(names[end] for end in title.split("->"))
                profile.edges[edge] += int(lines[0].replace(",", ""))
    return profile
