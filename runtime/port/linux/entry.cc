// The one function through which the hooks of all modules reach the runtime.
#include <algorithm>

#include "runtime/core/records.h"
#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {
namespace {

using LinuxHooks = Hooks<LinuxPort>;

// Library functions that the runtime must know about before traced code calls them.
struct Watch {
  std::string_view callee;
  void (*before_call)();
};
constexpr auto kWatches = std::to_array<Watch>({
    {"_exit", write_flight_tape_at_once},
    {"_Exit", write_flight_tape_at_once},
    {"clone", expect_shared_thread_storage},
    {"dlclose", doubt_untraced_targets},
    {"dlopen", doubt_untraced_targets},
    {"prctl", expect_new_thread_name},
    {"pthread_setname_np", expect_new_thread_name},
});

void checked_out(const Module& module, Word word, std::atomic<abi::CalleeState>& state) {
  const uint64_t bias = module.bias;
  if (bias == Module::kNotRecording) return;
  const auto& site = *reinterpret_cast<const abi::SiteRecord*>(site_of(word) - bias);
  const auto* watch = std::ranges::find(kWatches, text_of(site).name, &Watch::callee);
  const bool watched = watch != kWatches.end();
  abi::CalleeState found = state;
  if (found == abi::CalleeState::kUnknown) {
    found = classify_callee(site);
    state = watched && found == abi::CalleeState::kUntraced ? abi::CalleeState::kWatched : found;
  }
  if (found == abi::CalleeState::kTraced) return;
  LinuxHooks::out(word);
  if (watched) watch->before_call();
}

}  // namespace
}  // namespace calltape::runtime

uint64_t __calltape_runtime(calltape::runtime::Op op, calltape::runtime::Module* module,
                            calltape::runtime::Word word, uint64_t value) {
  using namespace calltape::runtime;
  if (op == Op::kLoadIfReady && !is_ready()) return 0;
  if (op != Op::kPut && Inside::already()) return 0;
  switch (op) {
    case Op::kEvent:
      LinuxHooks::event(word);
      break;
    case Op::kStamped:
      LinuxHooks::stamped(word);
      break;
    case Op::kOut:
      LinuxHooks::out(word);
      break;
    case Op::kCheckedOut:
      checked_out(*module, word, *reinterpret_cast<std::atomic<calltape::abi::CalleeState>*>(value));
      break;
    case Op::kIndirect:
    case Op::kNewTarget:
      return LinuxHooks::indirect(word, target_word_for(value)) ? 1 : 0;
    case Op::kBackIfDue:
      LinuxHooks::back_if_due(word, value != 0);
      break;
    case Op::kCharge:
      LinuxHooks::charge(word, value);
      break;
    case Op::kPut:
      LinuxPort::put_in_new_chunk(word);
      break;
    case Op::kLoadIfReady:
    case Op::kLoad:
      load_module(*module);
      break;
    case Op::kUnload:
      unload_module(*module);
      break;
  }
  return 0;
}
