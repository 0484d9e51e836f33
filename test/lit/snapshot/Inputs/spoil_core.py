"""Takes snapshots of a core file with words of its data spoiled at random.

usage: spoil_core.py CALLTAPE CORE

Each must end at once, with a tape that can be read or with an error.
"""
import random
import resource
import struct
import subprocess
import sys

calltape, path = sys.argv[1:]
core = open(path, "r+b")
data = core.read()
table, = struct.unpack_from("<Q", data, 32)
count, = struct.unpack_from("<H", data, 56)
segments = [struct.unpack_from("<IIQQQQ", data, table + 56 * index)
            for index in range(count)]


def offset_of(address):
    return next((offset + address - start
                 for kind, _, offset, start, _, size in segments
                 if kind == 1 and 0 <= address - start < size - 128), None)


# The words near all that can be reached from the anchor in a few steps.
anchor = data.rindex(b"calltape anchor")
places, front = set(), [anchor]
for _ in range(4):
    words = {at + 8 * index for at in front for index in range(16)} - places
    places |= words
    front = list(filter(None, (
        offset_of(struct.unpack_from("<Q", data, at)[0]) for at in words)))
used = sorted(at for at in places if any(data[at:at + 8]))

random.seed(1)
for _ in range(40):
    spoiled = random.sample(used, 4)
    for at in spoiled:
        other = random.choice(used)
        core.seek(at)
        core.write(random.choice([data[other:other + 8], b"\xff" * 8,
                                  struct.pack("<Q", 0xfffffff8)]))
    core.flush()
    taken = subprocess.run([calltape, "snapshot", path, "-o", path + ".tape"],
                           capture_output=True, timeout=60)
    assert taken.returncode in (0, 1), taken
    assert taken.returncode == 0 or b"calltape: " in taken.stderr, taken
    if taken.returncode == 0:
        subprocess.run([calltape, "info", path + ".tape"], check=True,
                       capture_output=True, timeout=60)
    for at in spoiled:
        core.seek(at)
        core.write(data[at:at + 8])
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 500_000
