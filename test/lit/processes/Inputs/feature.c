static volatile int feature = 1;

int has_feature(void) { return feature; }
