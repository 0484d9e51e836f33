// Switches recording on and off while threads run: from inside the process, or from `calltape on` and `off`.
//
// What decides is `Switches::on`. To stop, it is cleared and the gate of every ring is closed, so that each
// thread's next word goes to the runtime, which drops it or, once recording is on again, marks the break.
// Everything else is changed only in between, where a hook that sees half of a change does no harm.
//
// Two things make a hook that is off cheap. Its module's bias makes it look its site up and return. Better
// still, on x86-64, its call and its guard become `test` instructions. Each takes a change of one byte and
// keeps its length, so a thread may be anywhere meanwhile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/port/linux/anchor.h"
#include "runtime/port/linux/switch_rules.h"

namespace calltape::runtime {

// Kept across a fork.
struct Switches {
  std::atomic<bool> on;
  std::atomic<bool> ended;           // For good.
  bool partial;                      // The rules leave some functions off.
  bool starting;                     // A start is under way.
  bool patches_itself;               // The process has been able to write its own code.
  std::atomic<uint32_t> generation;  // Raised just before each start.
  uint64_t off_since;                // The ticks of the latest stop or 0, plus kSomeFunctionsWereOff.
  SwitchRules::Set matched;
  SwitchRules rules;
};

// A Port reaches the process. Pointers and references are the process's own, and only a Port follows them:
//   T get(const T& variable)                      these two also take a std::atomic<T>
//   void set(T& variable, T value)
//   Bytes view(Bytes bytes)
//   void edit(std::span<uint8_t> bytes, Change)   calls Change(std::span<uint8_t>), which may write them
//   std::span<uint64_t> scratch(size_t words)     zeroed, or too short if there is no memory
//   bool edit_code(const Module*, Change)         calls Change(byte_at) if the code can be written, where
//                                                 byte_at(address) gives a uint8_t*
// The caller must keep other switchers out: see Process::switching.
template <typename Port>
class Switcher {
 public:
  Switcher(Port& port, const Anchor& anchor) : port_(port), anchor_(anchor), switches_(*anchor.switches) {}

  // Without `patch` the code stays as it is, which makes the switch quicker and the program slower.
  void stop(bool patch) {
    close_gates();
    for_each_module([&](LoadedModule* loaded) { return arrange(loaded, false, patch); });
  }

  // Fails, and leaves recording off, if code that was patched cannot be written any more.
  bool start(bool patch) {
    if (port_.get(switches_.on)) return true;
    port_.set(switches_.starting, true);
    const bool ready = for_each_module([&](LoadedModule* loaded) { return arrange(loaded, true, patch); });
    port_.set(switches_.generation, port_.get(switches_.generation) + 1);
    port_.set(switches_.on, ready);
    port_.set(switches_.starting, false);
    if (!ready) stop(false);
    return ready;
  }

  // Leaves recording off, with code that start() need not write.
  bool stop_unpatched() {
    close_gates();
    const bool ready = for_each_module([&](LoadedModule* loaded) { return arrange(loaded, true, true); });
    stop(false);
    return ready;
  }

  // Leaves recording off. Follow it with start() or stop().
  void replace_rules(const SwitchRules& rules) {
    close_gates();
    port_.set(switches_.rules, rules);
    port_.set(switches_.matched, SwitchRules::Set{0});
    port_.set(switches_.partial, rules.chooses_functions());
    if (rules.chooses_functions()) set_off_since(port_.get(switches_.off_since) | kSomeFunctionsWereOff);
    for_each_module([&](LoadedModule* loaded) {
      port_.set(loaded->planned, false);
      if (port_.get(loaded->code) != CodeState::kAllOn) port_.set(loaded->code, CodeState::kOutdated);
      return true;
    });
  }

  // Makes one module's hooks agree with the rules.
  bool arrange(LoadedModule* loaded, bool on, bool patch) {
    if (!port_.get(loaded->planned) && !plan(loaded)) return false;
    const LoadedModule facts = port_.get(*loaded);
    const CodeState wanted = !on             ? CodeState::kAsleep
                             : facts.has_off ? CodeState::kByRules
                                             : CodeState::kAllOn;
    const bool must = facts.code == CodeState::kOutdated || (on && facts.code == CodeState::kAsleep);
    if (facts.code != wanted && (patch || must)) write_code(loaded, wanted);
    const bool patched = port_.get(loaded->code) == wanted;

    Module& module = *facts.module;
    const bool unchecked =
        on && !facts.has_stop && !port_.get(switches_.partial) && port_.get(module.emulated_pid) == 0;
    const uint64_t bias = port_.get(module.id_bias);
    port_.set(module.mode, on ? Module::Mode::kOn : Module::Mode::kAsleep);
    port_.set(module.bias, unchecked ? bias : bias ^ Module::kChecked);
    return patched || !must;
  }

  // Adds to the functions that are on, while recording goes on.
  void add_function(LoadedModule* loaded, uint64_t function) {
    const LoadedModule facts = port_.get(*loaded);
    port_.edit(facts.switches, [&](std::span<uint8_t> switches) {
      plan_function_on(sites_of(facts), facts.numbers, function, switches);
    });
    if (facts.code == CodeState::kByRules) write_code(loaded, facts.code);
  }

  // Calls `visit` for every module that is loaded. Returns whether all of the calls did.
  template <typename Visit>
  bool for_each_module(Visit visit) {
    bool all = true;
    for (LoadedModule* loaded = port_.get(*anchor_.first_module); loaded != nullptr;
         loaded = port_.get(loaded->next)) {
      if (port_.get(loaded->module) != nullptr) all &= visit(loaded);
    }
    return all;
  }

  Bytes sites_of(const LoadedModule& facts) {
    return port_.view({port_.get(facts.module->sites_begin), port_.get(facts.module->sites_end)});
  }

 private:
  void close_gates() {
    if (!port_.get(switches_.on)) return;
    port_.set(switches_.on, false);
    for (ThreadSlot* slot = port_.get(anchor_.process->first_slot); slot != nullptr;
         slot = port_.get(slot->next))
      port_.set(slot->thread.ring.gate, uint32_t{0});
    set_off_since(cpu::ticks() | (port_.get(switches_.off_since) & kSomeFunctionsWereOff));
  }

  void set_off_since(uint64_t value) {
    port_.set(switches_.off_since, value);
    if (Shared<uint64_t>* shared = port_.get(anchor_.process->shared_off_since)) port_.set(*shared, value);
  }

  bool plan(LoadedModule* loaded) {
    const LoadedModule facts = port_.get(*loaded);
    const auto& rules = port_.get(switches_.rules);
    const Bytes sites = sites_of(facts);
    const size_t words = plan_scratch_words(sites, rules);
    const std::span<uint64_t> scratch = port_.scratch(words);
    if (scratch.size() < words) return false;
    SwitchPlan plan;
    port_.edit(facts.switches, [&](std::span<uint8_t> switches) {
      plan = plan_switches(sites, facts.numbers, rules, scratch, switches);
    });
    port_.set(switches_.matched, port_.get(switches_.matched) | plan.matched);
    port_.set(loaded->has_off, plan.has_off);
    port_.set(loaded->has_stop, plan.has_stop);
    port_.set(loaded->planned, true);
    return true;
  }

  void write_code(LoadedModule* loaded, CodeState wanted) {
    const LoadedModule facts = port_.get(*loaded);
    const bool on = wanted != CodeState::kAsleep;
    const Bytes sites = sites_of(facts);
    const Bytes switches = port_.view(std::as_bytes(facts.switches));
    const auto sites_address = reinterpret_cast<uintptr_t>(port_.get(facts.module->sites_begin));
    const bool written = !cpu::kPatchesHooks || port_.edit_code(facts.module, [&](auto byte_at) {
      port_.set(loaded->code, CodeState::kOutdated);  // In case this process forks, or the tool is killed.
      facts.numbers.for_each_site(sites, [&](size_t site, const abi::SiteRecord& record) {
        const bool site_on =
            Module::is_wanted(static_cast<uint8_t>(switches[Module::switch_index(site)]), on);
        const uintptr_t end =
            sites_address + hook_end(record, reinterpret_cast<const std::byte*>(&record) - sites.data());
        cpu::switch_hook(byte_at, end, record, site_on);
      });
    });
    if (written) port_.set(loaded->code, wanted);
  }

  Port& port_;
  const Anchor& anchor_;
  Switches& switches_;
};

}  // namespace calltape::runtime
