// Writes packets to a tape file.
#pragma once

#include <cstdint>
#include <mutex>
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

  // Any thread may call it. Returns false if the packet could not be written; the file then holds none of it.
  bool write(const proto::Packet& packet);

  // These are for after the last write.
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

}  // namespace calltape
