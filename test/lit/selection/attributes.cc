// Rules written in the source hold on a declaration or a definition, and are nothing in an untraced build.
// DEFINE: %{strict} = -Werror -Wall -Wextra -Wpedantic
// RUN: %calltape cc --level binary --calls 'operator new' %plain_cxx %{strict} %s -o %t
// RUN: %trace %t | FileCheck %s --implicit-check-not=skipped
// RUN: %calltape replay %t.tape | FileCheck %s --check-prefix=VALUES
// RUN: %calltape cc --level binary %plain_cc %{strict} -std=c99 -x c %s -o %t
// RUN: %trace %t | FileCheck %s --check-prefix=C --implicit-check-not=skipped
// RUN: %if once %{ %plain_cxx %{strict} -I%source_dir/runtime/include %s -o %t && nm %t | not grep calltape %}
#include <calltape/attributes.h>

CALLTAPE_SKIP __attribute__((noinline)) int skipped(int number);
int skipped(int number) { return number + 1; }

// C: calls kept 1
static int kept(int number);
CALLTAPE_KEEP static int kept(int number) { return number * 2; }

// C: calls valued 1
// VALUES: valued(number=4) = 7
CALLTAPE_VALUES static inline int valued(int number) { return number + 3; }

#ifdef __cplusplus
template <typename T>
struct Box {
  CALLTAPE_VALUES explicit Box(T first) : content(first) {}
  CALLTAPE_VALUES T get() const;
  CALLTAPE_SKIP __attribute__((noinline)) T skipped_too() const { return content; }
  T content;
};

template <typename T>
T Box<T>::get() const {
  return content;
}

template <typename T>
CALLTAPE_KEEP T same(T value) {
  return value;
}
#endif

int main(int argc, char** argv) {
  (void)argv;
  int result = valued(kept(skipped(argc)));
#ifdef __cplusplus
  // VALUES: Box{{.*}}(this=0x{{[0-9a-f]+}}, first=7)
  // VALUES: get(this=0x{{[0-9a-f]+}}) = 7
  // CHECK-DAG: calls kept{{.*}} 1 {{/}}
  // CHECK-DAG: calls {{.*}}same{{.*}} 1 {{/}}
  // CHECK-DAG: edge main -> operator new{{.*}} 1{{$}}
  const Box<int>* box = new Box<int>(result);
  result = same(box->get()) + box->skipped_too() - 7;
  delete box;
#endif
  return result != 7;
}
