static void work(void) {}

int main(void) {
  for (int i = 0; i < 1000; ++i) work();
}
