// <calltape/calltape.h>. Each module that uses it has its own copy, which leads to the one runtime.
#include <bit>

#define CALLTAPE_TRACING
#pragma GCC visibility push(hidden)
#include "runtime/include/calltape/calltape.h"
#pragma GCC visibility pop
#include "runtime/module/interface.h"

using calltape::runtime::Op;

namespace {

int request(Op op, const char* text = nullptr, uint64_t number = 0) {
  if (!__calltape_load()) return ENOSYS;
  return static_cast<int>(
      __calltape_runtime(op, &__calltape_module, number, reinterpret_cast<uintptr_t>(text)));
}

}  // namespace

int calltape_start() { return request(Op::kStart); }

void calltape_stop() { request(Op::kStop); }

int calltape_snapshot(const char* path) { return request(Op::kSnapshot, path); }

void calltape_mark(const char* text) { request(Op::kMark, text); }

void calltape_counter(const char* name, double value) {
  request(Op::kCounter, name, std::bit_cast<uint64_t>(value));
}

void calltape_thread_name(const char* name) { request(Op::kThreadName, name); }
