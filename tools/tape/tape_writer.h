// Writes packets to a tape file.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "proto/calltape.pb.h"

namespace calltape {

class TapeWriter {
 public:
  // Opens the file and changes nothing in it yet. Throws std::runtime_error if it cannot be written.
  explicit TapeWriter(std::string path);
  // Removes the file if it was made for this writer and begin() was never called.
  ~TapeWriter();
  TapeWriter(const TapeWriter&) = delete;
  TapeWriter& operator=(const TapeWriter&) = delete;

  // Empties the file, makes it private to its owner and writes the header.
  void begin();
  // Writes the header of a further part.
  void begin_part();

  // Makes this file start as a copy of the first packets of another tape.
  void begin_as_copy(const std::string& path, uint64_t size, uint64_t packets);

  // Any thread may call it. Returns false if the packet could not be written; the file then holds none of it.
  bool write(const proto::Packet& packet);

  // A path by which this process reaches the open file, even after it was renamed or removed.
  [[nodiscard]] std::string own_path() const;
  [[nodiscard]] bool is_regular_file() const;
  // Where a regular file lies now, without symbolic links. Nothing for any other, or one that was removed.
  [[nodiscard]] std::optional<std::string> real_path() const;

  // These are for when no write is under way.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint64_t packets() const { return packets_; }
  [[nodiscard]] int first_error() const { return first_error_; }

 private:
  std::string path_;
  int descriptor_ = -1;
  bool remove_ = false;
  std::mutex mutex_;
  uint64_t size_ = 0;
  uint64_t packets_ = 0;
  int first_error_ = 0;
};

// Has `write` fill a new file, which then takes the place of `path` in one step. So a reader never sees half
// a tape, and a failure leaves the old one. Throws std::system_error.
void replace_tape(const std::string& path, const std::function<void(TapeWriter&)>& write);

}  // namespace calltape
