// Built without calltape.

static int hidden(const char* text) { return text[0]; }

int (*volatile hidden_pointer)(const char*) = hidden;
