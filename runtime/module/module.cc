// Linked into every traced executable and shared object: announces it to the runtime, and is the way from its
// hooks and from the C API to there.
//
// An ifunc resolver can call traced code before relocation, thread-local storage or the C library. So nothing
// here needs any of those until the runtime has said that it is ready.
#include <algorithm>
#include <array>
#include <bit>

#define CALLTAPE_TRACING
#pragma GCC visibility push(hidden)
#include "runtime/include/calltape/calltape.h"
#pragma GCC visibility pop
#include "runtime/module/interface.h"

using calltape::runtime::Module;
using calltape::runtime::Op;
using calltape::runtime::Word;

#pragma GCC visibility push(hidden)
extern "C" {
extern const std::byte __calltape_sites_begin[], __calltape_sites_end[];   // NOLINT(*-avoid-c-arrays)
extern const std::byte __start_calltape_notes[], __stop_calltape_notes[];  // NOLINT(*-avoid-c-arrays)
[[gnu::weak]] extern const std::byte __ehdr_start[];                       // NOLINT(*-avoid-c-arrays)
constinit Module __calltape_module;
}
#pragma GCC visibility pop

namespace {

std::array<Word, 512> early_events;

void load(Op op) {
  auto* runtime = &__calltape_runtime;
  asm("" : "+r"(runtime));  // Null until this module is relocated, whatever the compiler believes.
  if (runtime == nullptr) return;
  __calltape_module.elf_header = __ehdr_start;
  __calltape_module.sites_begin = __calltape_sites_begin;
  __calltape_module.sites_end = __calltape_sites_end;
  __calltape_module.notes_begin = __start_calltape_notes;
  __calltape_module.notes_end = __stop_calltape_notes;
  __calltape_module.early_events = early_events.data();
  runtime(op, &__calltape_module, 0, 0);
}

// Announces the module, if that is still to do and can be done. Returns whether it can record.
bool is_loaded() {
  if (__calltape_module.mode == Module::Mode::kUnloaded) load(Op::kLoadIfReady);
  const Module::Mode mode = __calltape_module.mode;
  return mode == Module::Mode::kOn || mode == Module::Mode::kAsleep;
}

int request(Op op, const char* text = nullptr, uint64_t number = 0) {
  if (!is_loaded()) return ENOSYS;
  return static_cast<int>(
      __calltape_runtime(op, &__calltape_module, number, reinterpret_cast<uintptr_t>(text)));
}

void hold_early_event(Op op, uint64_t site, uint64_t frame) {
  if (op == Op::kCharge || op == Op::kValue || op == Op::kMemory) return;  // None is an event.
  // An indirect event is of no use without its target.
  if (op == Op::kIndirect || __calltape_module.early_count == early_events.size()) {
    ++__calltape_module.early_lost;
    return;
  }
  early_events[__calltape_module.early_count++] = calltape::runtime::event_word(site, frame);
}

void on_load() { load(Op::kLoad); }
void on_unload() { __calltape_runtime(Op::kUnload, &__calltape_module, 0, 0); }

// Before and after the module's own constructors and destructors, whatever their priority.
[[gnu::used, gnu::section(".init_array.00001")]] void (*load_entry)() = on_load;
[[gnu::used, gnu::section(".fini_array.00001")]] void (*unload_entry)() = on_unload;

}  // namespace

uint64_t __calltape_hook(Op op, uint64_t site, uint64_t frame, uint64_t value) {
  Module& module = __calltape_module;
  if (op == Op::kPut) return __calltape_runtime(op, &module, site, frame);
  if (op == Op::kNewTarget) return __calltape_runtime(op, &module, site, value);
  const uint64_t id_or_number = site & ~(Module::kChecked | Module::kNoBase);
  if (!is_loaded()) {
    if (module.mode == Module::Mode::kUnloaded) hold_early_event(op, id_or_number, frame);
    return 0;
  }
  const uint32_t id = (site & Module::kNoBase) != 0 ? id_or_number + module.id_bias : id_or_number;
  if (!Module::is_wanted(module.bits_of(id), module.mode == Module::Mode::kOn)) return 0;
  if (op == Op::kMemory) frame = std::min<uint64_t>(frame, UINT32_MAX) << calltape::runtime::kFrameShift;
  return __calltape_runtime(op, &module, calltape::runtime::event_word(id, frame), value);
}

int calltape_start() { return request(Op::kStart); }

void calltape_stop() { request(Op::kStop); }

int calltape_snapshot(const char* path) { return request(Op::kSnapshot, path); }

void calltape_mark(const char* text) { request(Op::kMark, text); }

void calltape_counter(const char* name, double value) {
  request(Op::kCounter, name, std::bit_cast<uint64_t>(value));
}

void calltape_thread_name(const char* name) { request(Op::kThreadName, name); }
