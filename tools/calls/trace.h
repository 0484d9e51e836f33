// Opens tapes and streams their calls.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

struct SavedStacks;
class Schedule;

struct ReadOptions {
  // Direct calls into untraced code become calls of their own. Otherwise their time is the caller's own time.
  bool library_calls = false;
  // Called now and then with the share of the work that is done, from 0 to 1.
  std::function<void(double)> progress = {};
  // Gets the same calls meanwhile, on another thread. To rebuild them there costs less than to pass them on.
  CallSink* other_sink = nullptr;
  // Once this is false for a thread, its calls may stop at any point, and other calls may get other serials.
  // They do if an earlier reading has shown that the threads can be read apart.
  std::function<bool(ThreadId)> wants_thread = {};
};

class Trace {
 public:
  // Throws std::runtime_error, with a message for the user, if a file cannot be read or is no tape at all.
  // A damaged tape opens, and Catalog::problems says what is wrong with it.
  explicit Trace(const std::vector<std::string>& paths);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  [[nodiscard]] const Catalog& catalog() const;
  [[nodiscard]] const Schedule& schedule() const;

  // Streams all calls. May be called again, and then gives the same calls with the same serials.
  // An exception from the sink stops the reading and is passed on.
  void read(CallSink& sink, ReadOptions options = {});

  // Reads what was saved of a process at a crash or a snapshot. See saved_stacks.h.
  [[nodiscard]] SavedStacks saved_stacks(ProcessId process) const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace calltape
