static void leaf(void) {}
static void work(void) { leaf(); }

int main(void) {
  for (int i = 0; i < 10000; ++i) work();
}
