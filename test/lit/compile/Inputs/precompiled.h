static int ordinary_in_header(int value) { return value + 1; }

static inline int dispatch(int (*callback)(int), int value) { return 2 * callback(value); }
