#include "tools/tape/tape_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>

#include "tools/tape/framing.h"

namespace calltape {

TapeReader::TapeReader(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
  struct stat file{};
  if (fstat(descriptor_, &file) != 0 || !S_ISREG(file.st_mode)) {
    close(descriptor_);
    throw std::runtime_error(path_ + (S_ISDIR(file.st_mode)
                                          ? " is a directory, not a tape"
                                          : " is not a regular file; copy the tape to one"));
  }
  size_ = file.st_size;
}

TapeReader::~TapeReader() { close(descriptor_); }

std::string TapeReader::bytes_at(uint64_t offset, uint64_t count) const {
  std::string bytes(std::min(count, size_ - std::min(offset, size_)), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t got =
        pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR)
      throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
    if (got == 0) bytes.resize(done);
    if (got > 0) done += got;
  }
  return bytes;
}

std::optional<uint64_t> TapeReader::read(uint64_t offset, proto::Packet& packet) const {
  const std::optional<uint64_t> size = framed_size(bytes_at(offset, kFrameStartBytes));
  if (!size || *size > size_ - offset || !unframe(bytes_at(offset, *size), packet)) return std::nullopt;
  return offset + *size;
}

std::optional<uint64_t> TapeReader::find_packet(uint64_t offset, uint64_t limit) {
  constexpr uint64_t kBlock = 4096;
  proto::Packet packet;
  for (uint64_t start = offset + 1; start < std::min(limit, size_); start += kBlock) {
    const std::string block = bytes_at(start, kBlock + kFrameStartBytes);
    for (uint64_t at = 0; at < std::min<uint64_t>(kBlock, block.size()); ++at) {
      const std::optional<uint64_t> size = framed_size(std::string_view(block).substr(at));
      if (!size || *size > size_ - (start + at)) continue;
      bytes_tried_ += *size;
      if (bytes_tried_ > 4 * size_) return std::nullopt;
      if (read(start + at, packet)) return start + at;
    }
  }
  return std::nullopt;
}

bool TapeReader::is_cut_at(uint64_t offset) const {
  const std::optional<uint64_t> size = framed_size(bytes_at(offset, kFrameStartBytes));
  return size ? *size > size_ - offset : size_ - offset < kFrameStartBytes;
}

}  // namespace calltape
