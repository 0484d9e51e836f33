"""Prints the source of one part of a large program, or that of its main."""
import sys

PARTS = range(10, 60)
FUNCTIONS_PER_PART = 1400
CALLERS = 15

if sys.argv[1] == "part":
    names = [f"partNN_{number}" for number in range(FUNCTIONS_PER_PART)]
    for name in names:
        print(f"static void {name}(void) {{}}")
    print("void (*partNN_table[])(void) = {", ",".join(names), "};")
else:
    tables = [f"part{part}_table" for part in PARTS]
    for table in tables:
        print(f"extern void (*{table}[])(void);")
    print("void (**tables[])(void) = {", ",".join(tables), "};")
    for number in range(CALLERS):
        print(f"""static void caller{number}(void) {{
          for (int part = 0; part < {len(PARTS)}; ++part)
            for (int i = 0; i < {FUNCTIONS_PER_PART}; ++i) tables[part][i]();
        }}""")
    print("int main(void) {", *(f"caller{n}();" for n in range(CALLERS)), "}")
