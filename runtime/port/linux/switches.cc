#include "runtime/port/linux/switches.h"

#include <sys/mman.h>

#include <optional>

namespace calltape::runtime {

constinit Switches switches{};

namespace {

using Kind = SwitchRules::Kind;

struct Variable {
  Kind kind;
  std::string_view name;
};
constexpr auto kVariables = std::to_array<Variable>({{Kind::kOnly, "CALLTAPE_ONLY"},
                                                     {Kind::kSkip, "CALLTAPE_SKIP"},
                                                     {Kind::kStart, "CALLTAPE_START"},
                                                     {Kind::kStop, "CALLTAPE_STOP"}});

// A program that switches often would spend its time patching. That may take this many ticks, some tens of
// milliseconds, plus a hundredth of the time since the start.
constexpr uint64_t kFreePatchingTicks = uint64_t{1} << 27;
uint64_t patching_ticks = 0;
uint64_t start_ticks = 0;

bool may_patch() { return patching_ticks < kFreePatchingTicks + (cpu::ticks() - start_ticks) / 100; }

bool protect_code(const Module& module, int more) {
  bool done = module.elf_header != nullptr;
  for_each_segment(module, [&](const auto& segment, uintptr_t address) {
    if ((segment.p_flags & (PF_X | PF_W)) != PF_X) return;
    const size_t in_page = address % cpu::kPageBytes;
    done &=
        sys(SYS_mprotect, address - in_page, in_page + segment.p_memsz, PROT_READ | PROT_EXEC | more) == 0;
  });
  return done;
}

class OwnMemory {
 public:
  template <typename T>
  static const T& get(const T& variable) {
    return variable;  // NOLINT(bugprone-return-const-ref-from-parameter): it is a variable of the runtime.
  }
  template <typename T>
  static T get(const std::atomic<T>& variable) {
    return variable;
  }

  template <typename Variable, typename T>
  static void set(Variable& variable, const T& value) {
    variable = value;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  static Bytes view(Bytes bytes) { return bytes; }

  template <typename Change>
  static void edit(std::span<uint8_t> bytes, Change change) {
    const int saved_errno = errno;  // Patterns are matched by the C library.
    change(bytes);
    errno = saved_errno;
  }

  std::span<uint64_t> scratch(size_t words) {
    auto* memory = static_cast<uint64_t*>(scratch_.emplace(words * sizeof(uint64_t)).memory());
    return {memory, memory != nullptr ? words : 0};
  }

  template <typename Change>
  static bool edit_code(const Module* module, Change change) {
    const uint64_t began = cpu::ticks();
    const bool writable = protect_code(*module, PROT_WRITE);
    if (writable) change([](uintptr_t address) { return reinterpret_cast<uint8_t*>(address); });
    protect_code(*module, 0);
    switches.patches_itself = writable;
    patching_ticks += cpu::ticks() - began;
    return writable;
  }

 private:
  std::optional<Scratch> scratch_;
};

void add_patterns(const Variable& variable) {
  for (std::string_view rest = environment(variable.name); !rest.empty();) {
    std::string_view pattern(rest.data(), std::min(rest.find(','), rest.size()));
    rest.remove_prefix(std::min(pattern.size() + 1, rest.size()));
    while (pattern.starts_with(' ')) pattern.remove_prefix(1);
    while (pattern.ends_with(' ')) pattern.remove_suffix(1);
    if (const std::string_view fault = switches.rules.add(variable.kind, pattern); !fault.empty())
      complain({variable.name, ": the pattern '", pattern, "' ", fault, "; ignoring it"});
  }
}

// The flags of enter records that may still make a rule. The environment's patterns take their place.
uint8_t awaited_flags = 0;

// The first module that was built with triggers, or with enables, makes them rules of the process.
void take_built_in_rules(const Module& module) {
  uint8_t flags = 0;
  for_each_record({module.sites_begin, module.sites_end}, [&](size_t, const abi::SiteRecord& record) {
    if (record.kind == abi::SiteKind::kEnter) flags |= record.flags & awaited_flags;
  });
  if (flags == 0) return;
  awaited_flags &= ~flags;
  static constinit SwitchRules rules{};  // Too large for some stacks.
  rules = switches.rules;
  if ((flags & abi::kDisabled) != 0) rules.add(Kind::kSkip, SwitchRules::kBuiltIn);
  const bool waits =
      (flags & abi::kAwaitsTrigger) != 0 && rules.add(Kind::kStart, SwitchRules::kBuiltIn).empty();
  const bool on = switches.on && !waits;
  OwnMemory memory;
  Switcher switcher(memory, anchor);
  switcher.replace_rules(rules);
  on ? static_cast<void>(switcher.start(true)) : switcher.stop(true);
}

// Switches on each function that is off and whose enter site is `wanted`.
template <typename Wanted>
void add_functions(Wanted wanted) {
  const Pause pause;
  const Inside inside;
  const SwitchLock locked;
  OwnMemory memory;
  Switcher switcher(memory, anchor);
  switcher.for_each_module([&](LoadedModule* loaded) {
    loaded->numbers.for_each_site(
        switcher.sites_of(*loaded), [&](size_t site, const abi::SiteRecord& record) {
          const bool off = (loaded->switches[Module::switch_index(site)] & Module::kSiteOff) != 0;
          if (off && record.kind == abi::SiteKind::kEnter && wanted(loaded->base + site, record))
            switcher.add_function(loaded, record.function);
        });
    return true;
  });
}

// A module's table outlives it, so this needs no lock.
uint8_t& bits_of_site(uint32_t site) {
  LoadedModule* loaded = first_module();
  while (site - loaded->base >= loaded->numbers.count()) loaded = loaded->next;
  return loaded->switches[Module::switch_index(site - loaded->base)];
}

}  // namespace

SwitchLock::SwitchLock() {
  for (process.switching = 1; cpu::ticks() < process.tool_switching_until; process.switching = 1) {
    process.switching = 0;
    futex_wait(process.switching, 0, 1);
  }
}

void read_switch_settings(bool on) {
  for (const Variable& variable : kVariables) add_patterns(variable);
  awaited_flags = (switches.rules.all(Kind::kOnly) == 0 ? abi::kDisabled : 0) |
                  (on && switches.rules.all(Kind::kStart) == 0 ? abi::kAwaitsTrigger : 0);
  start_ticks = cpu::ticks();
  switches.partial = switches.rules.chooses_functions();
  switches.generation = switches.partial ? 1 : 0;
  switches.on = on && switches.rules.all(Kind::kStart) == 0;
  switches.off_since = (switches.on ? 0 : start_ticks) | (switches.partial ? kSomeFunctionsWereOff : 0);
}

bool arrange_new_module(LoadedModule& loaded) {
  loaded.code = CodeState::kAllOn;
  take_built_in_rules(*loaded.module);
  if (switches.on && switches.rules.size() == 0 && !loaded.planned) {  // The usual start needs no plan.
    loaded.module->mode = Module::Mode::kOn;
    loaded.module->bias = loaded.module->id_bias ^ (emulated_pid != 0 ? Module::kChecked : 0);
    return true;
  }
  loaded.planned = false;  // The rules may have changed while it was not loaded.
  OwnMemory memory;
  return Switcher(memory, anchor).arrange(&loaded, switches.on, true);
}

void finish_parents_switch() {
  OwnMemory memory;
  if (switches.starting) Switcher(memory, anchor).start(false);
}

int switch_on() {
  const Inside inside;
  if (!begin_process()) return ENOSYS;
  const SwitchLock locked;
  OwnMemory memory;
  return is_stopped() ? ENOSYS : Switcher(memory, anchor).start(may_patch()) ? 0 : EACCES;
}

void switch_off() {
  const Inside inside;
  if (!begin_process()) return;
  const SwitchLock locked;
  OwnMemory memory;
  if (!is_stopped()) Switcher(memory, anchor).stop(may_patch());
}

void switch_tail_callee_on(uint32_t tail_site, std::string_view name) {
  add_functions([&](uint32_t, const abi::SiteRecord& enter) { return text_of(enter).name == name; });
  std::atomic_ref(bits_of_site(tail_site)) &= static_cast<uint8_t>(~Module::kSiteHandsOver);
}

void switch_tail_target_on(uint32_t enter_site) {
  if ((bits_of_site(enter_site) & Module::kSiteOff) != 0)
    add_functions([&](uint32_t site, const abi::SiteRecord&) { return site == enter_site; });
}

void complain_of_unmatched_patterns() {
  for (uint32_t index = 0; index < switches.rules.size() && process.parent == 0; ++index) {
    const SwitchRules::Rule rule = switches.rules[index];
    if ((switches.matched >> index & 1) != 0) continue;
    if (rule.pattern == SwitchRules::kBuiltIn) {
      complain(
          {"recording never started, because the program has none of the triggers that it was built with"});
    } else {
      complain({std::ranges::find(kVariables, rule.kind, &Variable::kind)->name, ": the pattern '",
                rule.pattern, "' matched no traced function"});
    }
  }
}

}  // namespace calltape::runtime
