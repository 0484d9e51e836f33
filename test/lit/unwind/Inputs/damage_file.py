"""damage_file.py ROUNDS PROGRAM SAVED PRINT_STACKS

Unwinds the saved thread with damaged copies of its program. Fails if that
crashes or hangs, or if the damage never made a difference.
"""
import random
import subprocess
import sys
from pathlib import Path

rounds, program, saved, print_stacks = sys.argv[1:]
original = Path(program).read_bytes()
used = [index for index, byte in enumerate(original) if byte != 0]
generator = random.Random(1)
outputs = set()
for _ in range(int(rounds)):
    damaged = bytearray(original)
    for _ in range(generator.choice([3, 30, 300])):
        index = generator.choice(used) + generator.choice([0, 0, -1, -3])
        damaged[index] = generator.choice([0, 255, generator.randrange(256)])
    Path(program).write_bytes(damaged)
    outputs.add(subprocess.run(
        [print_stacks, "--lines=" + program], input=Path(saved).read_bytes(),
        stdout=subprocess.PIPE, check=True, timeout=60).stdout)
Path(program).write_bytes(original)
sys.exit(len(outputs) < 5)
