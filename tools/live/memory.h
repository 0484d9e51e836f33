// The memory of another program: a live process or a core file. None of it can be trusted to make sense.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace calltape {

class Memory {
 public:
  struct Region {
    uint64_t begin;
    uint64_t end;
  };

  virtual ~Memory() = default;

  // For messages: `process 4711`, or the path of the core file.
  [[nodiscard]] virtual std::string name() const = 0;

  // The writable data of its executable and shared objects.
  [[nodiscard]] virtual std::vector<Region> data_regions() const = 0;

  // Returns false unless all of the bytes are there.
  [[nodiscard]] virtual bool read_bytes(uint64_t address, std::span<std::byte> out) const = 0;

  // `remote` is a pointer of the other program. This form also serves types that hold atomics.
  template <typename T>
  [[nodiscard]] bool read(const T* remote, T& out) const {
    return read_bytes(reinterpret_cast<uintptr_t>(remote), std::as_writable_bytes(std::span(&out, 1)));
  }

  template <typename T>
  [[nodiscard]] std::optional<T> read(const T* remote) const {
    T value{};
    return read(remote, value) ? std::optional(value) : std::nullopt;
  }
};

}  // namespace calltape
