// The hooks of a module on processors that have none in assembly. Like those, they do the usual things
// themselves and leave the rest to __calltape_hook().
#include "runtime/core/portable_hooks.h"

#include "runtime/module/thread_port.h"

// So that the linker defines the bounds of both sections in a module that has no records.
asm(".pushsection calltape_sites, \"aR\", %progbits\n.balign 8\n.zero 8\n.popsection\n"
    ".pushsection calltape_notes, \"aR\", %progbits\n.balign 8\n.popsection");

namespace calltape::runtime {
namespace {

struct ModulePort : ThreadPort {
  static void put_slowly(Word word, uintptr_t slot) { __calltape_hook(Op::kPut, word, slot, 0); }
};
using ModuleHooks = Hooks<ModulePort>;

// Where a hook was called.
class Place {
 public:
  Place(uintptr_t site, uintptr_t frame)
      : Place(site, uint64_t{cpu::kStackGrowsUp ? -frame : frame}, Tag::kEvent) {}
  Place(uintptr_t site, uint64_t frame, Tag tag)
      : site_(abi::site_number(static_cast<int64_t>(uint64_t{site})) + static_cast<uint64_t>(tag) +
              __calltape_module.bias.load(std::memory_order_relaxed)),
        frame_(frame) {}

  // Calls `plainly(word)` if the site just records, and else has the runtime do `op`.
  template <typename Plainly>
  void run(Op op, uintptr_t value, Plainly plainly) const {
    if ((site_ & Module::kChecked) == 0 || is_plain_after_all()) [[likely]] {
      plainly(event_word(site_, frame_));
    } else {
      ask(op, value);
    }
  }

  uintptr_t ask(Op op, uintptr_t value) const {  // NOLINT(modernize-use-nodiscard)
    return __calltape_hook(op, site_, frame_, value);
  }

 private:
  [[nodiscard, gnu::cold]] bool is_plain_after_all() const {
    const Module& module = __calltape_module;
    return (site_ & Module::kNoBase) == 0 && module.mode == Module::Mode::kOn && module.bits_of(site_) == 0 &&
           (module.emulated_pid == 0 || module.emulated_pid == static_cast<uint32_t>(sys(SYS_getpid)));
  }

  uint64_t site_;
  uint64_t frame_;
};

// Data goes where an event has the bits of its frame address.
Place place_of_value(uintptr_t site, uintptr_t data) {
  return {site, uint64_t{data} << kFrameShift, Tag::kValue};
}

}  // namespace
}  // namespace calltape::runtime

using calltape::runtime::ModuleHooks;
using calltape::runtime::Op;
using calltape::runtime::Place;
using calltape::runtime::Word;

void __calltape_event(uintptr_t site, uintptr_t frame) {
  Place(site, frame).run(Op::kEvent, 0, [](Word word) { ModuleHooks::event(word); });
}

void __calltape_stamped(uintptr_t site, uintptr_t frame) {
  Place(site, frame).run(Op::kStamped, 0, [](Word word) { ModuleHooks::stamped(word); });
}

void __calltape_out(uintptr_t site, uintptr_t frame) {
  Place(site, frame).run(Op::kOut, 0, [](Word word) { ModuleHooks::out(word); });
}

void __calltape_checked_out(uintptr_t site, uintptr_t frame, calltape::abi::CalleeState* state) {
  if (*state == calltape::abi::CalleeState::kUntraced) return __calltape_out(site, frame);
  Place(site, frame).ask(Op::kCheckedOut, reinterpret_cast<uintptr_t>(state));
}

uintptr_t __calltape_indirect(uintptr_t site, uintptr_t frame, uintptr_t target) {
  return Place(site, frame).ask(Op::kIndirect, target);
}

void __calltape_back_if_due(uintptr_t site, uintptr_t frame, uintptr_t untraced) {
  Place(site, frame).run(Op::kBackIfDue, untraced, [=](Word word) {
    ModuleHooks::back_if_due(word, untraced != 0);
  });
}

void __calltape_charge(uintptr_t site, uintptr_t frame, uintptr_t work) {
  Place(site, frame).run(Op::kCharge, work, [=](Word word) { ModuleHooks::charge(word, work); });
}

void __calltape_value(uintptr_t site, uintptr_t data) {
  calltape::runtime::place_of_value(site, data).run(Op::kValue, 0, [](Word word) {
    ModuleHooks::value(word);
  });
}

void __calltape_memory(uintptr_t site, uintptr_t address, uintptr_t size, uintptr_t /*capture*/) {
  Place(site, size, calltape::runtime::Tag::kValue).ask(Op::kMemory, address);
}
