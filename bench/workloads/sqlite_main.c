// Runs a script on a new in-memory database in each round, and prints the rows that it selects.
#include <sqlite3.h>

#include "script_file.h"

static int print_row(void* unused, int columns, char** values, char** names) {
  (void)unused;
  for (int i = 0; i < columns; ++i) printf("%s=%s ", names[i], values[i] ? values[i] : "NULL");
  putchar('\n');
  return 0;
}

int main(int argc, char** argv) {
  char* script = read_script(argc, argv);
  int failed = 0;
  for (int rounds_left = atoi(argv[2]); rounds_left > 0 && !failed; --rounds_left) {
    sqlite3* database = NULL;
    failed = sqlite3_open(":memory:", &database) || sqlite3_exec(database, script, print_row, NULL, NULL);
    if (failed) fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    sqlite3_close(database);
  }
  free(script);
  return failed;
}
