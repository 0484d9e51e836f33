// Writes large output on another thread, while more of it is made.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "tools/text/byte_buffer.h"

namespace calltape {

// Takes the next bytes of some output. It may throw, as when the disk is full.
using ByteConsumer = std::function<void(std::string_view)>;

// Calls one consumer at a time. Both methods pass on the exception of an earlier one.
class BackgroundWriter {
 public:
  // Enough to be worth waking a thread.
  static constexpr size_t kBlockBytes = size_t{1024} * 1024;

  BackgroundWriter();
  ~BackgroundWriter();

  // Takes the bytes, and leaves an empty buffer in their place.
  void write(ByteBuffer& bytes, ByteConsumer consumer);
  // Returns once all is written.
  void wait();

 private:
  struct Worker;
  std::unique_ptr<Worker> worker_;  // Small output needs none.
};

// Any method may pass on an exception from the consumer.
class Output {
 public:
  explicit Output(ByteConsumer consumer) : consumer_(std::move(consumer)) {}

  void write(std::string_view bytes) { advance(put(room(bytes.size()), bytes)); }
  template <typename... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    write(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  // As those of ByteBuffer.
  char* room(size_t bytes) { return buffer_.has_room(bytes) ? buffer_.room(bytes) : make_room(bytes); }
  void advance(char* end) { buffer_.advance(end); }

  // The owner calls it at the end.
  void flush();
  [[nodiscard]] uint64_t size() const { return passed_on_ + buffer_.size(); }

 private:
  char* make_room(size_t bytes);

  ByteConsumer consumer_;
  ByteBuffer buffer_;
  uint64_t passed_on_ = 0;
  BackgroundWriter writer_;  // Last, since it uses the consumer.
};

}  // namespace calltape
