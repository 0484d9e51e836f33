"""Builds and traces one random program for each seed, and compares its own count of calls with the trace.

usage: random_program.py SEED... -- CALLTAPE COMPILER [FLAGS...]

Works in the current folder, which must hold untraced.o.
"""
import collections
import json
import random
import subprocess
import sys
from pathlib import Path

FUNCTIONS = 16
ARGUMENTS = "{me}, fuel - 1"
SWITCH = "{{ Fiber* from = current_fiber(); swapcontext(&from->context, &pick_fiber()->context); }}"

# Each is a statement. {f} and {g} are functions, and {w} one with arguments on the stack.
STEPS = [
    "{f}({a}, false);",
    "{f}({a}, false); {g}({a}, false);",
    "table[next_random(kFunctions)]({a}, false);",
    "{w}({a}, 1, 2, 3, 4, 5, 6);",
    "call_back({f}, {a});",
    "call_back_and_catch({f}, {g}, {a});",
    "on_next_signal({f}, {a}); raise(SIGUSR1);",
    "for (unsigned n = next_random(300); n != 0; --n) effect = n;",
    "if (next_random(4) == 0) throw 1;",
    "if (next_random(8) == 0) throw_from_library();",
    "if (next_random(4) == 0) _longjmp(*current_fiber()->jump_target, 1);",
    SWITCH,
]
# These keep a function from making tail calls, so only some functions have them.
HEAVY_STEPS = [
    "{{ jmp_buf* outer = current_fiber()->jump_target;"
    " try {{ {f}({a}, false); }} catch (int) {{ current_fiber()->jump_target = outer; {g}({a}, false); }} }}",
    "{{ jmp_buf here; jmp_buf* volatile outer = current_fiber()->jump_target;"
    " current_fiber()->jump_target = &here;"
    " if (_setjmp(here) == 0) {f}({a}, false); current_fiber()->jump_target = outer; }}",
    "{f}({a}, false); *static_cast<volatile char*>(alloca(1 + next_random(500))) = 0; {g}({a}, false);",
]
LAST_STEPS = [
    "{f}({a}, from_outside);",
    "table[next_random(kFunctions)]({a}, from_outside);",
    "do_nothing();",
    "if (!from_outside) call_back({f}, {a});",
    "if (!from_outside) " + SWITCH,
    "effect = 0;",
]

MAIN = """
volatile unsigned effect;
Function* table[kFunctions] = {{{names}}};
extern "C" void f{root}() {{
  count_call(kNoCaller, {root});
  jmp_buf here;
  current_fiber()->jump_target = &here;
  try {{
    if (_setjmp(here) == 0) table[next_random(kFunctions)]({root}, 7, false);
  }} catch (int) {{
  }}
}}
__attribute__((no_instrument_function)) int main() {{ run_fibers(f{root}); }}
"""


def generate(seed):
    """The text of two source files. Functions f16 and f17 have stack arguments, and f18 is the root."""
    chance = random.Random(seed)
    plain = [f"f{number}" for number in range(FUNCTIONS)]
    wide = [f"f{FUNCTIONS}", f"f{FUNCTIONS + 1}"]

    def step(choices, me):
        first, second, with_stack = chance.choice(plain), chance.choice(plain), chance.choice(wide)
        return chance.choice(choices).format(f=first, g=second, w=with_stack, a=ARGUMENTS.format(me=me))

    longs = ", ".join(["long"] * 6)
    header = (f'#include "harness.h"\nconstexpr int kFunctions = {FUNCTIONS};\n'
              'extern volatile unsigned effect;\nextern Function* table[kFunctions];\n'
              f'extern "C" Function {", ".join(plain)};\n'
              + "".join(f'extern "C" void {name}(int, int, {longs});\n' for name in wide))
    files = [header + MAIN.format(names=", ".join(plain), root=FUNCTIONS + 2), header]
    for me, name in enumerate(plain + wide):
        steps = STEPS + (HEAVY_STEPS * 2 if chance.random() < 0.3 else [])
        parameters = "bool from_outside" if name in plain else longs
        lines = [f"void {name}(int caller, int fuel, {parameters}) {{", f"count_call(caller, {me});"]
        lines += ["const bool from_outside = false;"] * (name in wide)
        lines += ["if (fuel <= 0) return do_nothing();"]
        lines += [f"if (next_random(2) == 0) {{ {step(steps, me)} }}" for _ in range(4)]
        lines += [f"if (next_random(2) == 0) {{ {step(LAST_STEPS, me)} return; }}"]
        lines += [step(LAST_STEPS, me), "}\n"]
        files[chance.randrange(2)] += "\n  ".join(lines)
    return files


def check(seed, calltape, compiler):
    for name, text in zip(("a.cc", "b.cc"), generate(seed)):
        Path(name).write_text(text)
    include = f"-I{Path(__file__).parent}"
    subprocess.check_call([calltape, "cc", *compiler, include, "a.cc", "b.cc", "untraced.o"])
    output = subprocess.check_output([calltape, "record", "--", "./a.out"], text=True)
    expected = collections.Counter()
    for caller, callee, count in map(str.split, output.splitlines()):
        expected[None if caller == "-1" else f"f{caller}", f"f{callee}"] = int(count)
    traced = collections.Counter()
    for edge in json.loads(subprocess.check_output([calltape, "graph", "--json"]))["edges"]:
        traced[edge["caller"], edge["callee"]] += edge["calls"]
    if expected.total() < 10_000 or traced != expected:
        sys.exit(f"seed {seed}, {expected.total()} calls: "
                 f"missing {expected - traced}, false {traced - expected}")


if __name__ == "__main__":
    split = sys.argv.index("--")
    for argument in sys.argv[1:split]:
        check(int(argument), sys.argv[split + 1], sys.argv[split + 2:])
