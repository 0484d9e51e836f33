int in_other_unit(int value) { return value + 1; }
