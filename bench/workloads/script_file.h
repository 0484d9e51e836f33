// The command line of a workload that runs a script: PROGRAM SCRIPT ROUNDS.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// The whole text of the script. Ends the program if there is none.
static inline char* read_script(int argc, char** argv) {
  FILE* file = argc == 3 ? fopen(argv[1], "r") : NULL;
  char* text = NULL;
  size_t capacity = 0;
  if (file == NULL || getdelim(&text, &capacity, '\0', file) < 0) {
    fprintf(stderr, "usage: %s SCRIPT ROUNDS\n", argv[0]);
    exit(2);
  }
  fclose(file);
  return text;
}
