#include "tools/tape/tape_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "runtime/core/packet_writer.h"
#include "tools/tape/framing.h"

namespace calltape {
namespace {
constexpr mode_t kOwnerOnly = 0600;
}  // namespace

TapeWriter::TapeWriter(std::string path) : path_(std::move(path)) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC;
  descriptor_ = open(path_.c_str(), kFlags | O_EXCL, kOwnerOnly);
  remove_ = descriptor_ >= 0;
  if (descriptor_ < 0) descriptor_ = open(path_.c_str(), kFlags, kOwnerOnly);
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot write " + path_);
  // With a standard stream closed, the tape would take its place and get the recorder's messages.
  if (descriptor_ <= STDERR_FILENO)
    close(std::exchange(descriptor_, fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
}

TapeWriter::~TapeWriter() {
  close(descriptor_);
  if (remove_) unlink(path_.c_str());
}

void TapeWriter::begin() {
  remove_ = false;
  struct stat file{};
  if (fstat(descriptor_, &file) == 0 && S_ISREG(file.st_mode)) {
    fchmod(descriptor_, kOwnerOnly);
    if (ftruncate(descriptor_, 0) != 0) first_error_ = errno;
  }
  proto::Packet packet;
  packet.mutable_header()->set_magic(std::string(runtime::kTapeMagic));
  packet.mutable_header()->set_version(runtime::kTapeVersion);
  write(packet);
}

bool TapeWriter::write(const proto::Packet& packet) {
  const std::string framed = frame(packet);
  const std::scoped_lock lock(mutex_);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      if (first_error_ == 0) first_error_ = errno;
      // If this fails too, as for a pipe, the reader skips the torn packet.
      std::ignore = ftruncate(descriptor_, static_cast<off_t>(size_));
      return false;
    }
  }
  size_ += framed.size();
  ++packets_;
  return true;
}

}  // namespace calltape
