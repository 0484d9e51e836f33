#include "test/unit/analysis/script.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <sstream>
#include <utility>

namespace calltape {
namespace {

std::string name_in(const std::string& step) {
  const size_t start = step.find_first_not_of(">^*+-");
  return step.substr(start, step.find('(') - start);
}

}  // namespace

struct Script::Playback {
  explicit Playback(CallSink& to) : sink(to) {}

  Call take_suspended(FunctionId function) {
    const Call call = suspended[function].front();
    suspended[function].pop_front();
    return call;
  }

  CallSink& sink;
  int64_t now_ns = 0;
  ThreadId thread = 0;
  uint64_t serial = 0;
  bool in_leaf = false;
  std::map<ThreadId, std::vector<Call>> stacks;
  std::map<FunctionId, std::deque<Call>> suspended;
  std::map<uint64_t, CallValues> values;  // By serial.
};

Script::Script(std::string_view text) {
  catalog_.processes.resize(1);
  catalog_.call_sites.push_back({.file = "site.c", .line = 1, .via = "pointer"});
  size_t threads = 1;
  std::istringstream words{std::string(text)};
  for (std::string step; words >> step;) {
    if (step.front() == '@') threads = std::max(threads, std::stoul(step.substr(1)) + 1);
    if (step.back() == '(' || std::isalpha(step.front()) != 0) function(name_in(step));
    if (step.back() != '(' && std::isalpha(step.front()) != 0) {
      steps_.insert(steps_.end(), {step + "(", "1", ")"});
    } else {
      steps_.push_back(step);
    }
  }
  catalog_.threads.resize(threads);
  for (ThreadId id = 0; id < threads; ++id) {
    catalog_.threads[id].tid = 100 + id;
    catalog_.threads[id].name = "thread-" + std::to_string(id);
  }
}

std::string Script::name(FunctionId function) const {
  return function == kNone ? "-" : catalog_.functions[function].name;
}

FunctionId Script::function(const std::string& name) {
  const auto [entry, added] = ids_.try_emplace(name, catalog_.functions.size());
  if (added) {
    const bool traced = !name.starts_with("ext");
    catalog_.functions.push_back({name, name + ".c", 1, traced, !traced || name.starts_with("lib")});
  }
  return entry->second;
}

void Script::play(CallSink& sink) {
  Playback playback(sink);
  for (size_t index = 0; index < steps_.size(); ++index) {
    const std::string& step = steps_[index];
    const auto number = [&] { return std::stoll(step.substr(1)); };
    if (step.back() == '(') {
      // As the reader does, for a plain call with nothing inside.
      playback.in_leaf = std::isalpha(step.front()) != 0 && !playback.stacks[playback.thread].empty() &&
                         index + 2 < steps_.size() && std::isdigit(steps_[index + 1].front()) != 0 &&
                         (steps_[index + 2] == ")" || steps_[index + 2] == ")~");
      open(playback, step);
    } else if (step.front() == ')') {
      close(playback, step);
    } else if (step.front() == '-') {
      sink.abandon(playback.take_suspended(function(name_in(step))));
    } else if (step.front() == '@') {
      playback.thread = number();
    } else if (step.front() == '.') {
      sink.thread_ended(playback.thread);
    } else if (step.front() == '%') {
      playback.now_ns += number();
      sink.waited(playback.thread, playback.now_ns, number());
    } else if (step.front() == '=') {
      const Call& call = playback.stacks[playback.thread].back();
      Value& id = playback.values[call.serial].arguments.emplace_back();
      id.kind = Value::Kind::kSigned;
      id.name = "id";
      id.bits = number();
      catalog_.functions[call.function].value_names = {"id"};
    } else if (step.front() == ':') {
      sink.mark(playback.thread, playback.now_ns, step.substr(1));
    } else if (step.front() == '#') {
      sink.gap(playback.thread, playback.now_ns, number());
    } else {
      playback.now_ns += std::stoll(step);
    }
  }
  catalog_.duration_ns = playback.now_ns;
}

void Script::open(Playback& playback, const std::string& step) {
  std::vector<Call>& stack = playback.stacks[playback.thread];
  Call call;
  call.function = function(name_in(step));
  if (step.front() == '+') {
    call = playback.take_suspended(call.function);
    call.start = Call::Start::kResumed;
  } else {
    call.serial = ++playback.serial;
    call.caller = stack.empty() ? kNone : stack.back().function;
    call.begin_ns = playback.now_ns;
    if (step.front() == '>') call.start = Call::Start::kTailCalled;
    if (step.front() == '^') call.start = Call::Start::kBeforeTape;
    if (step.front() == '*') call.site = 0;
  }
  call.thread = playback.thread;
  call.depth = stack.size();
  call.opened_ns = playback.now_ns;
  call.self_ns = 0;
  stack.push_back(call);
  if (!playback.in_leaf) playback.sink.open(call);
}

void Script::close(Playback& playback, const std::string& step) {
  std::vector<Call>& stack = playback.stacks[playback.thread];
  Call call = stack.back();
  stack.pop_back();
  call.end = Call::End::kReturned;
  if (step == ")!") call.end = Call::End::kThrown;
  if (step == ")s") call.end = Call::End::kSuspended;
  if (step == ")u") call.end = Call::End::kUnfinished;
  call.estimated = step == ")~";
  call.end_ns = playback.now_ns;
  call.self_ns += call.end_ns - call.opened_ns;
  if (!stack.empty()) stack.back().self_ns -= call.end_ns - call.opened_ns;
  if (!call.is_over()) playback.suspended[call.function].push_back(call);
  if (playback.values.contains(call.serial)) call.values = &playback.values[call.serial];
  std::exchange(playback.in_leaf, false) ? playback.sink.leaf(call) : playback.sink.close(call);
}

std::string repeat(std::string_view text, size_t count) {
  std::string result = " ";
  for (size_t i = 0; i < count; ++i) result.append(text).append(" ");
  return result;
}

}  // namespace calltape
