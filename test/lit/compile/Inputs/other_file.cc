#include "shared_inline.h"

int in_other_file(int value) { return 2 * in_both_files(value); }

int never_called(int value) { return in_both_files(value) + in_other_file(value); }
