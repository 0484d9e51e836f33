"""usage: without_samples.py TAPE COPY

Copies a tape, with its Sampling packets turned into a kind that no reader knows.
"""
import ctypes
import sys
from pathlib import Path

SAMPLING_TAG, UNKNOWN_TAG = b"\xaa\x01", b"\xfa\x7f"

xxh32 = ctypes.CDLL("libxxhash.so.0").XXH32
xxh32.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32]
xxh32.restype = ctypes.c_uint32

tape = bytearray(Path(sys.argv[1]).read_bytes())
end = 0
while end < len(tape):
    start, size, shift = end + 1, 0, 0
    while shift == 0 or tape[start - 1] >= 0x80:
        size |= (tape[start] & 0x7f) << shift
        start, shift = start + 1, shift + 7
    end = start + size
    if tape.startswith(SAMPLING_TAG, start):
        tape[start:start + 2] = UNKNOWN_TAG
        tape[end - 4:end] = xxh32(bytes(tape[start:end - 5]), size - 5, 0).to_bytes(4, "little")
Path(sys.argv[2]).write_bytes(tape)
