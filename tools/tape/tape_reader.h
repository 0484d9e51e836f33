// Reads the packets of one tape file, and finds its way past damage.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/calltape.pb.h"

namespace calltape {

class TapeReader {
 public:
  // Throws std::runtime_error if the file cannot be read at any offset.
  explicit TapeReader(std::string path);
  ~TapeReader();
  TapeReader(const TapeReader&) = delete;
  TapeReader& operator=(const TapeReader&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t size() const { return size_; }

  // Returns the offset after the packet, if there is a whole and intact one at `offset`. Any thread may call
  // it.
  std::optional<uint64_t> read(uint64_t offset, proto::Packet& packet) const;

  // The first offset after `offset` and before `limit` at which read() works.
  std::optional<uint64_t> find_packet(uint64_t offset, uint64_t limit);

  // Whether the file ends in the middle of a packet that starts at `offset`.
  [[nodiscard]] bool is_cut_at(uint64_t offset) const;

 private:
  [[nodiscard]] std::string bytes_at(uint64_t offset, uint64_t count) const;

  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
  uint64_t bytes_tried_ = 0;  // By find_packet(), whose work must stay in proportion to the file.
};

}  // namespace calltape
