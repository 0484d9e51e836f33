static int twice(int value) { return 2 * value; }

int library_work(int value) { return twice(value); }
