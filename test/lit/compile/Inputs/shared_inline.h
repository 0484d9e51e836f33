// Both files of the linker test define this function, and the linker keeps one copy.
[[gnu::noinline]] inline int in_both_files(int value) {
  static volatile int calls;
  calls = calls + 1;
  return value + 1;
}

int in_other_file(int value);
