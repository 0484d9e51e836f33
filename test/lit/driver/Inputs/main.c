int library_work(int value);

int main(void) {
  int sum = 0;
  for (int i = 0; i < 3; ++i) sum += library_work(i);
  return sum != 6;
}
