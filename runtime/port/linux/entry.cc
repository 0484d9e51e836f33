// The one function through which the hooks of all modules reach the runtime.
#include "runtime/core/records.h"
#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/payloads.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/switches.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {
namespace {

using LinuxHooks = Hooks<LinuxPort>;

const abi::SiteRecord& record_of(const Module& module, uint32_t site) {
  return *reinterpret_cast<const abi::SiteRecord*>(module.sites_begin + module.records.offset_of(site));
}

void before_watched_call(Watch watch) {
  if (watch == Watch::kExitAtOnce) write_flight_tape_at_once();
  if (watch == Watch::kClone) expect_shared_thread_storage();
  if (watch == Watch::kLibraries) doubt_untraced_targets();
  if (watch == Watch::kThreadName) expect_new_thread_name();
}

bool is_on(const Module& module, Word word) {
  return (module.bits_of(site_of(word)) & Module::kSiteOff) == 0;
}

void checked_out(const Module& module, Word word, uintptr_t value) {
  const abi::SiteRecord& site = record_of(module, site_of(word));
  const Watch watch = watch_for(text_of(site).name);
  std::atomic_ref state(*reinterpret_cast<abi::CalleeState*>(cpu::callee_state(site, value)));
  abi::CalleeState found = state;
  if (found == abi::CalleeState::kUnknown) {
    found = classify_callee(site);
    state =
        watch != Watch::kNone && found == abi::CalleeState::kUntraced ? abi::CalleeState::kWatched : found;
  }
  if (found == abi::CalleeState::kTraced) return;
  if (is_on(module, word)) LinuxHooks::out(word);
  before_watched_call(watch);
}

// The enter event of a function that starts or stops the recording is itself recorded.
void event(const Module& module, Word word) {
  const uint8_t bits = module.bits_of(site_of(word));
  if (!switches.on && (bits & Module::kSiteStarts) != 0) {
    switch_on();
    LinuxHooks::event(word);
  } else if (switches.on && (bits & Module::kSiteStops) != 0) {
    LinuxHooks::stamped(word);
    switch_off();
  } else {
    if ((bits & Module::kSiteHandsOver) != 0)
      switch_tail_callee_on(site_of(word), text_of(record_of(module, site_of(word))).name);
    LinuxHooks::event(word);
  }
}

bool indirect(const Module& module, Word word, uintptr_t address) {
  const Word target = target_word_for(cpu::code_address(address));
  if ((module.bits_of(site_of(word)) & Module::kSiteHandsOver) != 0 && tag_of(target) == Tag::kTracedTarget)
    switch_tail_target_on(target_of(target));
  return LinuxHooks::indirect(word, target);
}

int snapshot(const char* path) {
  const Pause pause;
  const Inside inside;
  if (!begin_process()) return ENOSYS;
  if (settings().flight_recorder) return write_flight_snapshot(path);
  return request_snapshot_from_recorder() ? 0 : EIO;
}

int serve_api(Op op, const char* text, Word bits) {
  const std::string_view view = text != nullptr && op != Op::kSnapshot ? text : "";
  if (op == Op::kStart) return switch_on();
  if (op == Op::kSnapshot) return snapshot(text);
  if (op == Op::kStop) switch_off();
  if (op == Op::kThreadName) set_thread_name(view);
  if (op == Op::kMark && switches.on) put_mark(view);
  if (op == Op::kCounter && switches.on) put_counter(view, bits);
  return 0;
}

}  // namespace
}  // namespace calltape::runtime

uint64_t __calltape_runtime(calltape::runtime::Op op, calltape::runtime::Module* module,
                            calltape::runtime::Word word, uint64_t value) {
  using namespace calltape::runtime;
  if (op == Op::kLoadIfReady && !is_ready()) return 0;
  if (emulated_pid != 0) [[unlikely]]
    notice_fork();
  if (op != Op::kPut && Inside::already()) return 0;
  switch (op) {
    case Op::kEvent:
      event(*module, word);
      break;
    case Op::kStamped:
      LinuxHooks::stamped(word);
      break;
    case Op::kOut:
      if (is_on(*module, word)) LinuxHooks::out(word);
      break;
    case Op::kCheckedOut:
      checked_out(*module, word, value);
      break;
    case Op::kIndirect:
    case Op::kNewTarget:
      return indirect(*module, word, value) ? 1 : 0;
    case Op::kBackIfDue:
      LinuxHooks::back_if_due(word, value != 0);
      break;
    case Op::kCharge:
      LinuxHooks::charge(word, value);
      break;
    case Op::kPut:
      LinuxPort::put_slowly(word, value);
      break;
    case Op::kValue:
      LinuxHooks::value(word);
      break;
    case Op::kMemory:
      put_memory(*module, record_of(*module, value_site_of(word)), value_site_of(word), value, data_of(word));
      break;
    case Op::kLoadIfReady:
    case Op::kLoad:
      load_module(*module);
      break;
    case Op::kUnload:
      unload_module(*module);
      break;
    default:
      return serve_api(op, reinterpret_cast<const char*>(value), word);
  }
  return 0;
}
