// A resolver runs while the program is being relocated: in a static one, before there is thread-local
// storage. It is not traced, nor are its calls within its file. A function of another file cannot know who
// calls it.
//
// DEFINE: %{build} = %cc %s %S/Inputs/feature.c -o %t
// DEFINE: %{check} = %edges %t.tape | %exactly %s
// RUN: %{build} && %record %t && %{check}
// RUN: %alone %t && %{check}
// RUN: %{build} -static && %record %t && %{check}
// RUN: %alone %t && %{check}
//
// CHECK: main -> fast 3
// CHECK: (none) -> has_feature 1
// CHECK: main -> is_allowed 1
// CHECK: (none) -> main 1

int has_feature(void);

static volatile int allowed = 1;

static int fast(void) { return 1; }
static int slow(void) { return 100; }
static int is_allowed(void) { return allowed; }

__attribute__((used)) static int (*resolve(void))(void) {
  return is_allowed() && has_feature() ? fast : slow;
}
int chosen(void) __attribute__((ifunc("resolve")));

int main(void) { return chosen() + chosen() + chosen() + is_allowed() != 4; }
