// The recorder's attachment to a System V shared memory segment. runtime/port/linux/session.h says why.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>

namespace calltape {

class SharedSegment {
 public:
  // Zeroed, and gone with its last attachment. Throws std::system_error.
  static SharedSegment create(size_t bytes);
  static std::optional<SharedSegment> attach(int id);
  // Removes the segment with this key, if there is one that nobody has attached and whose size is whole
  // units.
  static void remove_orphan(int key, size_t unit);

  SharedSegment(SharedSegment&& other) noexcept;
  SharedSegment& operator=(SharedSegment&&) = delete;
  ~SharedSegment();

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] void* memory() const { return memory_; }
  [[nodiscard]] size_t size() const;
  [[nodiscard]] uid_t creator() const;
  [[nodiscard]] pid_t creating_process() const;
  // Whether any other process has it attached.
  [[nodiscard]] bool is_shared() const;

 private:
  SharedSegment(int id, void* memory) : id_(id), memory_(memory) {}

  int id_;
  void* memory_;
};

}  // namespace calltape
