// Finds what firmware has sent among other bytes, or what it would send in an image of its RAM.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/port/baremetal/format.h"

namespace calltape::firmware {

// Consecutive records of one ring.
struct Excerpt {
  uint32_t cpu = 0;
  Stretch stretch{};
  std::vector<Record> records;
};

// As much as has arrived of one call of calltape_send().
struct Send {
  uint32_t build = 0;
  bool new_run = false;          // The firmware has started again since the send before, or there was none.
  bool follows_missing = false;  // Earlier sends have failed, were lost or went elsewhere.
  bool damaged = false;          // Some of it is missing.
  std::optional<Summary> summary = {};
  std::vector<TaskName> names = {};
  std::vector<Excerpt> excerpts = {};

  // If so, what came before it may have been overwritten.
  [[nodiscard]] bool has_full_ring() const;
};

inline constexpr uint32_t kMostCpus = 1024;

// Takes a byte stream in pieces of any size. Blocks may be in it as they are, or as lines of base64.
class SendFinder {
 public:
  SendFinder(bool big_endian, std::function<void(Send)> take)
      : big_endian_(big_endian), take_(std::move(take)) {}

  void add(std::string_view bytes);
  void finish();

 private:
  void decode_lines();
  void find_blocks(std::string& bytes, bool at_end);
  bool add_block(const BlockHead& head, const std::vector<uint32_t>& words);
  void end_send(bool whole);

  bool big_endian_;
  std::function<void(Send)> take_;
  // What has not been looked at, or may be the start of a block or a line.
  std::string plain_;
  std::string text_;
  std::string decoded_;
  std::optional<BlockHead> last_block_;
  std::optional<Send> send_;
};

// Nothing if the runtime's memory is not there. Of several, it takes that of `build`. Throws
// std::runtime_error if only its start is there.
std::optional<Send> read_ram_image(std::string_view image, bool big_endian, uint32_t build);

}  // namespace calltape::firmware
