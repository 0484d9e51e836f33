#include "tools/live/switch_process.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <csignal>
#include <deque>
#include <map>
#include <stdexcept>
#include <thread>
#include <unordered_set>

#include "runtime/port/linux/switcher.h"
#include "tools/live/find_anchors.h"
#include "tools/live/process_memory.h"

namespace calltape {
namespace {

using runtime::Bytes;
using runtime::LoadedModule;
using runtime::SwitchRules;
using Kind = SwitchRules::Kind;
using Action = SwitchRequest::Action;

// The Port of runtime::Switcher. While it lives, the process neither switches nor loads or unloads a module.
class LockedProcess {
 public:
  LockedProcess(const ProcessMemory& memory, const runtime::Anchor& anchor)
      : memory_(memory), lease_(anchor.process->tool_switching_until) {
    renew_lease();
    for (int waited_ms = 0; get(anchor.process->switching) != 0; ++waited_ms) {
      if (waited_ms == kLongestWaitMs) {
        release();
        throw std::runtime_error(memory_.name() +
                                 " is stopped or stuck while loading a library or switching");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  ~LockedProcess() { release(); }
  LockedProcess(const LockedProcess&) = delete;
  LockedProcess& operator=(const LockedProcess&) = delete;

  template <typename T>
  T get(const T& variable) {
    T value{};
    check(memory_.read(&variable, value));
    return value;
  }
  template <typename T>
  T get(const std::atomic<T>& variable) {
    return get(reinterpret_cast<const T&>(variable));
  }

  template <typename Variable, typename T>
  void set(Variable& variable, const T& value) {
    static_assert(sizeof(Variable) == sizeof(T));
    write(reinterpret_cast<uintptr_t>(&variable), std::as_bytes(std::span(&value, 1)));
  }

  Bytes view(Bytes bytes) { return copy_of(bytes); }

  template <typename Change>
  void edit(std::span<uint8_t> bytes, Change change) {
    const std::span<std::byte> copy = copy_of(std::as_bytes(bytes));
    change(std::span(reinterpret_cast<uint8_t*>(copy.data()), copy.size()));
    write(reinterpret_cast<uintptr_t>(bytes.data()), copy);
  }

  std::span<uint64_t> scratch(size_t words) { return scratch_ = std::vector<uint64_t>(words); }

  // Whole pages are written back, which leaves their other bytes as they were.
  template <typename Change>
  bool edit_code(const runtime::Module* module, Change change) {
    // The site records are as read-only as the code, and the kernel may forbid writes to both.
    const std::byte* sites = get(module->sites_begin);
    if (!memory_.write(sites, get(*sites))) return false;
    using Page = std::array<uint8_t, runtime::cpu::kPageBytes>;
    std::map<uintptr_t, std::pair<Page, Page>> pages;  // As read, and as changed.
    change([&](uintptr_t address) {
      const uintptr_t start = address & -sizeof(Page);
      const auto [entry, added] = pages.try_emplace(start);
      if (added) entry->second.first = entry->second.second = get(*reinterpret_cast<const Page*>(start));
      return &entry->second.second[address - start];
    });
    for (const auto& [start, versions] : pages) {
      if (versions.first != versions.second) write(start, std::as_bytes(std::span(versions.second)));
    }
    return true;
  }

 private:
  static constexpr uint64_t kLeaseTicks = uint64_t{1} << 34;  // Some seconds.
  static constexpr int kLongestWaitMs = 2000;

  void check(bool done) const {
    if (!done) throw std::runtime_error(memory_.name() + " has ended, or started another program");
  }

  void renew_lease() {
    lease_end_ = runtime::cpu::ticks() + kLeaseTicks;
    check(memory_.write(reinterpret_cast<const uint64_t*>(&lease_), lease_end_));
  }

  void release() const {
    std::ignore = memory_.write(reinterpret_cast<const uint64_t*>(&lease_), uint64_t{0});
  }

  // After the lease the memory may be another library's.
  void write(uintptr_t address, Bytes bytes) {
    const uint64_t now = runtime::cpu::ticks();
    if (now + kLeaseTicks / 4 > lease_end_)
      throw std::runtime_error("was held up while switching " + memory_.name() +
                               ", which may now be off; try again");
    if (now + kLeaseTicks / 4 * 3 > lease_end_) renew_lease();
    check(memory_.write_bytes(address, bytes));
  }

  std::span<std::byte> copy_of(Bytes bytes) {
    check(bytes.size() <= UINT32_MAX);
    std::vector<std::byte>& copy = copies_.emplace_back(bytes.size());
    check(memory_.read_bytes(reinterpret_cast<uintptr_t>(bytes.data()), copy));
    return copy;
  }

  const ProcessMemory& memory_;
  const std::atomic<uint64_t>& lease_;
  uint64_t lease_end_ = 0;
  std::deque<std::vector<std::byte>> copies_;
  std::vector<uint64_t> scratch_;
};

// Ctrl-C waits until the process is whole again, and a second `calltape on` until the first is done.
class Undisturbed {
 public:
  explicit Undisturbed(pid_t pid) : lock_(fmt::format("/proc/{}/mem", pid), O_RDONLY) {
    flock(lock_.number(), LOCK_EX);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask_);
  }
  ~Undisturbed() { sigprocmask(SIG_SETMASK, &mask_, nullptr); }
  Undisturbed(const Undisturbed&) = delete;
  Undisturbed& operator=(const Undisturbed&) = delete;

 private:
  Descriptor lock_;
  sigset_t mask_{};
};

// The request's own rules come first.
SwitchRules make_rules(const SwitchRequest& request, const SwitchRules& present) {
  SwitchRules rules{};
  const auto add = [&rules](Kind kind, std::string_view pattern) {
    if (const std::string_view fault = rules.add(kind, pattern); !fault.empty())
      throw std::runtime_error(fmt::format("the pattern '{}' {}", pattern, fault));
  };
  for (const SwitchRequest::Rule& rule : request.rules) add(rule.kind, rule.pattern);
  for (uint32_t index = 0; request.action != Action::kOn && index < present.size(); ++index) {
    const SwitchRules::Rule rule = present[index];
    if (request.action == Action::kAddRules || rule.kind != Kind::kStart) add(rule.kind, rule.pattern);
  }
  return rules;
}

// One copy of the runtime.
class Runtime {
 public:
  Runtime(const ProcessMemory& memory, const runtime::Anchor& anchor)
      : anchor_(anchor), process_(memory, anchor) {
    if (process_.get(anchor.switches->ended))
      throw std::runtime_error(memory.name() +
                               " has stopped recording for good: it is ending, or its recorder has died");
  }

  SwitchRules::Set find_matches(const SwitchRules& rules) {
    SwitchRules::Set matched = 0;
    for_each_function([&](const abi::SiteRecord& enter, uint8_t) { matched |= rules.matching(enter); });
    return matched;
  }

  // Returns false if recording could not be switched on.
  bool apply(const SwitchRequest& request, SwitchOutcome& outcome) {
    const SwitchRules rules = make_rules(request, process_.get(anchor_.switches->rules));
    const bool has_start = rules.all(Kind::kStart) != 0;
    outcome.on = request.action == Action::kAddRules ? process_.get(anchor_.switches->on)
                                                     : request.action == Action::kOn && !has_start;
    outcome.waiting = !outcome.on && has_start;
    // A needless change would put a break in the tape.
    if (rules != process_.get(anchor_.switches->rules)) switcher_.replace_rules(rules);
    // At the trigger the process must undo the patches by itself, which its sandbox may forbid.
    const bool unpatched = outcome.waiting && !process_.get(anchor_.switches->patches_itself);
    if (unpatched && !switcher_.stop_unpatched()) return false;
    if (!outcome.on && !unpatched) switcher_.stop(true);
    if (outcome.on && !switcher_.start(true)) return false;

    switcher_.for_each_module([&](LoadedModule* loaded) {
      const LoadedModule facts = process_.get(*loaded);
      outcome.patched &=
          unpatched || facts.code != runtime::CodeState::kAllOn || (outcome.on && !facts.has_off);
      return true;
    });
    std::unordered_set<uint64_t> seen;
    for_each_function([&](const abi::SiteRecord& enter, uint8_t bits) {
      if (!seen.insert(enter.function).second) return;
      ++outcome.functions;
      if ((bits & runtime::Module::kSiteOff) == 0) ++outcome.functions_on;
    });
    return true;
  }

 private:
  template <typename Visit>
  void for_each_function(Visit visit) {
    switcher_.for_each_module([&](LoadedModule* loaded) {
      const LoadedModule facts = process_.get(*loaded);
      const Bytes switches = process_.view(std::as_bytes(facts.switches));
      facts.numbers.for_each_site(switcher_.sites_of(facts), [&](size_t site, const abi::SiteRecord& record) {
        if (record.kind == abi::SiteKind::kEnter)
          visit(record, static_cast<uint8_t>(switches[runtime::Module::switch_index(site)]));
      });
      return true;
    });
  }

  const runtime::Anchor& anchor_;
  LockedProcess process_;
  runtime::Switcher<LockedProcess> switcher_{process_, anchor_};
};

}  // namespace

SwitchOutcome switch_process(pid_t pid, const SwitchRequest& request) {
  const SwitchRules own_rules = make_rules(request, {});
  const ProcessMemory memory(pid, ProcessMemory::Access::kReadAndWrite);
  const std::vector<runtime::Anchor> anchors = find_anchors(memory);
  const Undisturbed undisturbed(pid);
  std::deque<Runtime> runtimes;
  SwitchRules::Set matched = 0;
  for (const runtime::Anchor& anchor : anchors)
    matched |= runtimes.emplace_back(memory, anchor).find_matches(own_rules);
  for (uint32_t index = 0; index < own_rules.size(); ++index) {
    if ((matched >> index & 1) == 0)
      throw std::runtime_error(fmt::format("the pattern '{}' matches no traced function of {}",
                                           own_rules[index].pattern, memory.name()));
  }
  SwitchOutcome outcome;
  for (Runtime& runtime : runtimes) {
    if (!runtime.apply(request, outcome)) {
      throw std::runtime_error("the kernel does not let this tool write the code of " + memory.name() +
                               ", which has patched its hooks off; only calltape_start() can switch it on");
    }
  }
  return outcome;
}

}  // namespace calltape
