// Buffers the bytes of an export.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace calltape {

// Any method may pass on an exception from the consumer, as when the disk is full.
class Output {
 public:
  using Consumer = std::function<void(std::string_view)>;

  explicit Output(Consumer consumer);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  void write(std::string_view bytes) { advance(put(room(bytes.size()), bytes)); }
  template <typename... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    write(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  // For what is written once for each call: fill at most `bytes` at room(), and give the end to advance().
  char* room(size_t bytes) {
    if (bytes > static_cast<size_t>(limit_ - next_)) [[unlikely]] {
      make_room(bytes);
    }
    return next_;
  }
  void advance(char* end) { next_ = end; }
  static char* put(char* at, std::string_view bytes) { return at + bytes.copy(at, bytes.size()); }

  // The owner calls it at the end.
  void flush();
  [[nodiscard]] uint64_t size() const { return flushed_ + (next_ - buffer_.data()); }

 private:
  void make_room(size_t bytes);

  Consumer consumer_;
  std::vector<char> buffer_;
  char* next_;
  char* limit_;
  uint64_t flushed_ = 0;
};

}  // namespace calltape
