// Built without calltape.

[[gnu::noinline]] static void from_deeper(void (*function)()) {
  char padding[512];
  __asm__ volatile("" : : "r"(padding) : "memory");
  function();
  __asm__ volatile("" : : "r"(padding) : "memory");
}

void try_then(void (*body)(), void (*handler)(), bool deeper) {
  try {
    body();
  } catch (int) {
    deeper ? from_deeper(handler) : handler();
  }
}
