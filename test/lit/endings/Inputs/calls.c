// Makes as many calls as its argument says, and prints its pid.

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void work(void) {}

int main(int argc, char** argv) {
  for (int left = atoi(argv[1]); left > 0; --left) work();
  printf("%d\n", getpid());
}
