// Reads arbitrary bytes as a tape, and checks what the reader promises to every sink.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "tools/calls/trace.h"
#include "tools/tape/framing.h"
#include "tools/text/safe_text.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

void require(bool promise) {
  if (!promise) std::abort();
}

class CheckingSink final : public CallSink {
 public:
  explicit CheckingSink(const Catalog& catalog) : catalog_(catalog) {}

  void open(const Call& call) override {
    require(call.function < catalog_.functions.size() && call.thread < catalog_.threads.size());
    require(call.caller == kNone || call.caller < catalog_.functions.size());
    require(call.site == kNone || call.site < catalog_.call_sites.size());
    require(call.depth == stacks_[call.thread].size());
    advance(call.thread, call.opened_ns);
    stacks_[call.thread].push_back(call.serial);
  }

  void close(const Call& call) override {
    std::vector<uint64_t>& stack = stacks_[call.thread];
    require(!stack.empty() && stack.back() == call.serial && call.end_ns >= call.opened_ns &&
            call.self_ns >= 0);
    stack.pop_back();
    advance(call.thread, call.end_ns);
    if (call.values != nullptr) require(is_printable(call_values_text(*call.values)));
  }

  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override {
    require(stacks_[thread].empty());
    advance(thread, from_ns);
    advance(thread, to_ns);
  }

  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override {
    advance(thread, time_ns);
    require(is_printable(quoted_text(text)));
  }

  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double /*value*/) override {
    mark(thread, time_ns, name);
  }

  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override {
    require(sample.thread < catalog_.threads.size() && (sample.in_hooks || !sample.frames.empty()));
    for (const CpuSample::Frame& frame : sample.frames) {
      require(frame.function < catalog_.functions.size());
      require(frame.depth == kNone || frame.depth < stacks_[sample.thread].size());
    }
  }

  void thread_ended(ThreadId thread) override { require(stacks_[thread].empty()); }

 private:
  static bool is_printable(const std::string& text) { return printable(text) == text; }
  void advance(ThreadId thread, int64_t ns) { require(ns >= std::exchange(times_[thread], ns)); }

  const Catalog& catalog_;
  std::map<ThreadId, int64_t> times_;
  std::map<ThreadId, std::vector<uint64_t>> stacks_;
};

// Nearly every mutation breaks a checksum. This mends them, so that it reaches the code behind.
std::string with_true_checksums(const std::string& bytes) {
  proto::Tape tape;
  if (!tape.ParseFromString(bytes)) return bytes;
  std::string mended;
  for (proto::Packet& packet : *tape.mutable_packet()) {
    packet.clear_checksum();
    mended += frame(packet);
  }
  return mended;
}

void read_as_tape(const std::string& bytes) {
  static const int file = memfd_create("tape", 0);  // NOLINT(readability-identifier-naming)
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  try {
    Trace trace({"/proc/self/fd/" + std::to_string(file)});
    for (const SlowCall& call : trace.catalog().slow_calls)
      require(call.begin_ns <= call.end_ns &&
              (call.thread == kNone || call.thread < trace.catalog().threads.size()));
    CheckingSink sink(trace.catalog());
    ReadOptions options;
    options.library_calls = bytes.size() % 2 == 0;
    trace.read(sink, options);
  } catch (const std::runtime_error& refusal) {
    require(*refusal.what() != '\0');
  }
}

}  // namespace
}  // namespace calltape

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  calltape::read_as_tape(
      calltape::with_true_checksums(std::string(reinterpret_cast<const char*>(data), size)));
  return 0;
}
