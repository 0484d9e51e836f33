#include "tools/unwind/x64/walker.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

namespace calltape::unwind::x64 {
namespace {

constexpr size_t kMostNodes = 50000;
constexpr int kMostPaths = 32;  // That are run.
constexpr int kMostDoubt = 12;
constexpr int kSwitchDoubt = 1;
constexpr int kUncalledStartDoubt = 2;
constexpr int kIndirectTailCallDoubt = 3;
constexpr int64_t kStackAlignment = 16;  // At a call.

class Walker {
 public:
  Walker(CodeMap& code, uint64_t start, bool interrupted, uint64_t function)
      : code_(code), start_(start), interrupted_(interrupted), function_(function) {}

  std::optional<Rule> run() {
    add(Role::kBackward, start_, kNoParent, 0);
    for (doubt_ = 0; doubt_ <= kMostDoubt; ++doubt_) {
      for (auto& queue = queues_[doubt_]; !queue.empty() && paths_ < kMostPaths; queue.pop_front()) {
        if (std::optional<Rule> rule = visit(queue.front())) return rule;
      }
    }
    return last_resort_;
  }

 private:
  enum class Role : uint8_t {
    kBackward,  // The instruction leads to its parent.
    kForward,   // Its parent leads to it, or is the same instruction as a backward node.
    // These end a path. Each has the address of its parent.
    kReturn,  // Or a tail call.
    kIndirectTailCall,
    kStart,
    kUncalledStart,  // Nothing is known to lead here.
  };

  struct Node {
    Role role;
    uint64_t address;
    size_t parent;
  };

  static constexpr size_t kNoParent = SIZE_MAX;

  void add(Role role, uint64_t address, size_t parent, std::optional<int> doubt) {
    if (!doubt || doubt_ + *doubt > kMostDoubt || nodes_.size() == kMostNodes) return;
    queues_[doubt_ + *doubt].push_back(nodes_.size());
    nodes_.push_back({role, address, parent});
  }

  std::optional<Rule> visit(size_t index) {
    const Node node = nodes_[index];
    if (!seen_.emplace(node.role, node.address).second) return std::nullopt;
    if (node.role == Role::kForward) {
      go_forward(index, node.address);
    } else if (node.role == Role::kBackward) {
      add(Role::kForward, node.address, index, 0);
      go_backward(index, node.address);
    } else {
      ++paths_;
      return run_path(node);
    }
    return std::nullopt;
  }

  void go_forward(size_t index, uint64_t address) {
    const Instruction instruction = code_.at(address);
    const uint64_t next = address + instruction.length;
    switch (instruction.flow) {
      case Flow::kStop:
        return;
      case Flow::kReturn:
        return add(Role::kReturn, address, index, 0);
      case Flow::kCall:
        return add(Role::kForward, next, index, code_.doubt_after_call(address, instruction));
      case Flow::kNext:
      case Flow::kNop:
      case Flow::kBranch:
        add(Role::kForward, next, index, 0);
        if (instruction.flow != Flow::kBranch) return;
        [[fallthrough]];
      case Flow::kJump:
        if (instruction.slot || (instruction.target && code_.is_function(*instruction.target)))
          return add(Role::kReturn, address, index, 0);
        if (instruction.target) return add(Role::kForward, *instruction.target, index, 0);
        for (const CodeMap::Jump& jump : code_.cases_of(address))
          add(Role::kForward, jump.to, index, kSwitchDoubt);
        if (code_.cases_of(address).empty())
          add(Role::kIndirectTailCall, address, index, kIndirectTailCallDoubt);
    }
  }

  void go_backward(size_t index, uint64_t address) {
    if (address == function_ || code_.is_function(address)) return add(Role::kStart, address, index, 0);
    for (const CodeMap::Jump& jump : code_.jumps_to(address))
      add(Role::kBackward, jump.from, index, code_.at(jump.from).target ? 0 : kSwitchDoubt);

    const std::optional<uint64_t> previous = code_.before(address);
    const Instruction instruction = previous ? code_.at(*previous) : Instruction();
    std::optional<int> doubt;
    if (previous && *previous + instruction.length == address) {
      if (instruction.flow == Flow::kCall) doubt = code_.doubt_after_call(*previous, instruction);
      if (instruction.flow == Flow::kNext || instruction.flow == Flow::kNop ||
          instruction.flow == Flow::kBranch)
        doubt = 0;
    }
    add(Role::kBackward, previous.value_or(0), index, doubt);
    if (!doubt) add(Role::kUncalledStart, address, index, kUncalledStartDoubt);
  }

  // Runs all but the last.
  void run_all(Emulator& emulator, const std::vector<uint64_t>& addresses) {
    for (size_t at = 0; at + 1 < addresses.size(); ++at)
      emulator.run(code_.bytes_at(addresses[at]), addresses[at + 1] - addresses[at]);
  }

  // The path has a turning point, from which one branch leads to the frame's address and the other to its
  // end.
  std::optional<Rule> run_path(const Node& end) {
    std::vector<uint64_t> to_end, to_frame;
    for (size_t index = end.parent; index != kNoParent; index = nodes_[index].parent)
      (nodes_[index].role == Role::kForward ? to_end : to_frame).push_back(nodes_[index].address);
    std::ranges::reverse(to_end);

    Origins origins;
    Emulator frame(origins);
    Emulator caller = frame;
    run_all(frame, to_frame);
    if (!interrupted_) frame.run(code_.bytes_at(start_), 0);
    run_all(caller, to_end);

    const Term return_slot = caller.machine[kRsp];
    const Term return_address = caller.machine.pop();
    const auto preserved = [&](unsigned number) {
      const Term value = caller.machine[number];
      return value == Term{number} ||
             (value.base >= Machine::kRegisters && caller.machine.is_preserved(value));
    };
    if (origins.addresses[return_address.base] != return_slot ||
        !std::ranges::all_of(kCalleeSaved, preserved))
      return std::nullopt;

    // The frame pointer stays right however often a loop has run alloca.
    const bool has_frame_pointer = frame.machine[kRbp] + 8 == return_slot;
    const std::array<unsigned, 16> bases = {has_frame_pointer ? kRbp : kRsp,
                                            has_frame_pointer ? kRsp : kRbp,
                                            3,
                                            12,
                                            13,
                                            14,
                                            15,
                                            10,
                                            11,
                                            0,
                                            1,
                                            2,
                                            4,
                                            5,
                                            8,
                                            9};
    std::optional<Rule> rule =
        frame.machine.rule_for(caller.machine, return_address, Method::kInstructions, bases, kCalleeSaved);
    if (!rule) return std::nullopt;
    return judge(*std::move(rule), end.role, frame.machine[kRsp], caller.machine[kRsp]);
  }

  std::optional<Rule> judge(Rule rule, Role end, Term stack_pointer, Term frame_address) {
    const bool sized = stack_pointer.base == frame_address.base;
    const int64_t size = (frame_address + -static_cast<uint64_t>(stack_pointer.offset)).offset;
    if (sized && size < 8) return std::nullopt;
    const bool aligned_call = !interrupted_ && sized && size % kStackAlignment == 0;

    // Code that only may be a function's start or end must look like it.
    if (end == Role::kUncalledStart || end == Role::kIndirectTailCall) {
      const bool saves_all = std::ranges::none_of(rule.restores, &Expression::empty, &Rule::Restore::value);
      const bool framed = interrupted_ || !sized ? !rule.restores.empty() : aligned_call;
      return saves_all && framed ? std::optional(std::move(rule)) : std::nullopt;
    }
    if (end == Role::kStart || interrupted_ || !sized || aligned_call) return rule;
    // The compiler leaves the stack unaligned for a callee that it can see, but the path may as well have
    // strayed.
    if (!last_resort_ && code_.is_local(code_.at(start_))) last_resort_ = std::move(rule);
    return std::nullopt;
  }

  CodeMap& code_;
  const uint64_t start_;  // The instruction that was interrupted, or the call.
  const bool interrupted_;
  const uint64_t function_;
  std::vector<Node> nodes_;
  std::array<std::deque<size_t>, kMostDoubt + 1> queues_;
  absl::flat_hash_set<std::pair<Role, uint64_t>> seen_;
  std::optional<Rule> last_resort_;
  int doubt_ = 0;
  int paths_ = 0;
};

}  // namespace

std::optional<Rule> walk_instructions(CodeMap& code, uint64_t pc, bool interrupted, uint64_t function) {
  const std::optional<uint64_t> start = interrupted ? pc : code.before(pc);
  if (!start) return std::nullopt;
  const Instruction instruction = code.at(*start);
  if (!interrupted && (instruction.flow != Flow::kCall || *start + instruction.length != pc))
    return std::nullopt;
  return Walker(code, *start, interrupted, function).run();
}

}  // namespace calltape::unwind::x64
