// Where the bytes of firmware come from: see Conversion::source.
#pragma once

#include <termios.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <string_view>

namespace calltape::firmware {

class Source {
 public:
  // Throws std::runtime_error.
  explicit Source(const std::string& name);
  ~Source();
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // Empty unless it is a regular file.
  [[nodiscard]] std::string_view whole_file() const { return mapping_; }
  // Whether it may stay open after the firmware has ended.
  [[nodiscard]] bool is_endless() const { return endless_; }

  // Waits for the next bytes. Empty at the end, when the other side has gone, or once the user has
  // interrupted. Throws std::runtime_error.
  std::string_view read();

 private:
  std::string name_;
  int descriptor_;
  std::optional<termios> old_settings_;
  int signals_ = -1;
  sigset_t old_mask_{};
  bool endless_ = false;
  std::string_view mapping_;
  std::array<char, 1 << 16> buffer_{};
};

}  // namespace calltape::firmware
