// Loads a script into Duktape, and prints what its function `round` returns for each round.
#include <duktape.h>

#include "script_file.h"

int main(int argc, char** argv) {
  char* script = read_script(argc, argv);
  duk_context* context = duk_create_heap_default();
  int failed = duk_peval_string(context, script);
  const int rounds = atoi(argv[2]);
  for (int round = 1; round <= rounds && !failed; ++round) {
    duk_pop(context);
    duk_get_global_string(context, "round");
    duk_push_int(context, round);
    failed = duk_pcall(context, 1);
    if (!failed) puts(duk_safe_to_string(context, -1));
  }
  if (failed) fprintf(stderr, "%s\n", duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  free(script);
  return failed;
}
