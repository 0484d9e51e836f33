"""Prints the first packet of a tape in format 99."""
import struct
import sys

MASK = 0xffffffff
PRIME1, PRIME2, PRIME3 = 2654435761, 2246822519, 3266489917
PRIME4, PRIME5 = 668265263, 374761393


def rotate(value: int, bits: int) -> int:
    value &= MASK
    return value << bits | value >> (32 - bits)


def short_xxh32(data: bytes) -> int:
    """XXH32 with seed 0, of fewer than 16 bytes."""
    words = len(data) // 4
    state = PRIME5 + len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        state = rotate(state + word * PRIME3, 17) * PRIME4
    for byte in data[4 * words:]:
        state = rotate(state + byte * PRIME5, 11) * PRIME1
    for shift, prime in (15, PRIME2), (13, PRIME3), (16, 1):
        state &= MASK
        state = (state ^ state >> shift) * prime
    return state & MASK


def first_field(content: bytes) -> bytes:
    return bytes([0x0a, len(content)]) + content


header = first_field(first_field(b"calltape") + bytes([0x10, 99]))
checksum = struct.pack("<BI", 0x7d, short_xxh32(header))
sys.stdout.buffer.write(first_field(header + checksum))
