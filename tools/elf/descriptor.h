// An open file, read at any offset.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace calltape {

class Descriptor {
 public:
  // Never waits, even for a FIFO.
  Descriptor(const std::string& path, int access)
      : number_(open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK)), error_(number_ < 0 ? errno : 0) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }
  // Why it could not be opened, or 0.
  [[nodiscard]] int error() const { return error_; }

  // Returns false unless all of the bytes are there.
  [[nodiscard]] bool read_at(uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
      const ssize_t count = pread(number_, out.data(), out.size(), static_cast<off_t>(offset));
      if (count <= 0) return false;
      out = out.subspan(count);
      offset += count;
    }
    return true;
  }

 private:
  int number_;
  int error_;
};

}  // namespace calltape
