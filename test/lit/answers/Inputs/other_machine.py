"""Rewrites a tape as if another machine had recorded the same run: with the same pids, a clock that ticks
half as fast, and a wall clock that is off by the given seconds.
"""
import ctypes
import sys

CLOCK = 2
WITH_PROCESS_ID = {3, 5, 6, 7, 8}
CHECKSUM = 15

xxh32 = ctypes.CDLL("libxxhash.so.0").XXH32
xxh32.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32]
xxh32.restype = ctypes.c_uint32


def read_varint(stream):
    number = 0
    for place, byte in enumerate(stream):
        number |= (byte & 0x7f) << 7 * place
        if byte < 0x80:
            return number
    return None


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def rewrite(message, change):
    """Passes each field's number and value through `change`, which may drop it with None."""
    stream, result = iter(message), b""
    while (tag := read_varint(stream)) is not None:
        wire = tag & 7
        value = {1: 8, 5: 4}.get(wire) or read_varint(stream)
        if wire != 0:
            value = bytes(next(stream) for _ in range(value))
        value = change(tag >> 3, value)
        if value is not None:
            result += varint(tag) + (varint(value) if wire == 0 else varint(len(value)) * (wire == 2) + value)
    return result


def change_clock(number, value):
    return {2: value * 2, 3: value + int(sys.argv[1]) * 10**9}.get(number, value)


def change_content(number, value):
    if number == CLOCK:
        return rewrite(value, change_clock)
    if number in WITH_PROCESS_ID:
        return rewrite(value, lambda field, content: content[::-1] if field == 1 else content)
    return None if number == CHECKSUM else value


def change_packet(_number, packet):
    content = rewrite(packet, change_content)
    return content + b"\x7d" + xxh32(content, len(content), 0).to_bytes(4, "little")


sys.stdout.buffer.write(rewrite(sys.stdin.buffer.read(), change_packet))
