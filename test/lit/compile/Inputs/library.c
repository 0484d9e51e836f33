int library_leaf(int value) { return value + 1; }

int library_entry(int value) { return 2 * library_leaf(value); }
