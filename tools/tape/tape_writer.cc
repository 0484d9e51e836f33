#include "tools/tape/tape_writer.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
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
  packets_ = 0;
  remove_ = false;
  if (is_regular_file()) {
    fchmod(descriptor_, kOwnerOnly);
    first_error_ = ftruncate(descriptor_, 0) != 0 ? errno : 0;
    size_ = 0;
  }
  begin_part();
}

void TapeWriter::begin_part() {
  proto::Packet packet;
  packet.mutable_header()->set_magic(std::string(runtime::kTapeMagic));
  packet.mutable_header()->set_version(runtime::kTapeVersion);
  write(packet);
}

void TapeWriter::begin_as_copy(const std::string& path, uint64_t size, uint64_t packets) {
  remove_ = false;
  packets_ = packets;
  fcntl(descriptor_, F_SETFL, 0);  // sendfile refuses O_APPEND.
  const int source = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  while (size_ < size && first_error_ == 0) {
    const ssize_t copied = source >= 0 ? sendfile(descriptor_, source, nullptr, size - size_) : -1;
    if (copied > 0) size_ += copied;
    if (copied <= 0) first_error_ = copied < 0 ? errno : ENODATA;
  }
  close(source);
  fcntl(descriptor_, F_SETFL, O_APPEND);
}

std::string TapeWriter::own_path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

bool TapeWriter::is_regular_file() const {
  struct stat file{};
  return fstat(descriptor_, &file) == 0 && S_ISREG(file.st_mode);
}

std::optional<std::string> TapeWriter::real_path() const {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(own_path(), error);
  return !error && is_regular_file() ? std::optional(path.string()) : std::nullopt;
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

void replace_tape(const std::string& path, const std::function<void(TapeWriter&)>& write) {
  namespace fs = std::filesystem;
  const auto fail = [&path](int error) {
    throw std::system_error(error, std::generic_category(), "cannot write " + path);
  };
  const auto write_to = [&](const std::string& file) {
    TapeWriter writer(file);
    write(writer);
    if (writer.first_error() != 0) fail(writer.first_error());
  };
  std::error_code error;
  // A device or a pipe stays what it is, and so does a symbolic link.
  const fs::path resolved = fs::canonical(path, error);
  const std::string target = error ? path : resolved.string();
  const fs::file_status status = fs::symlink_status(target, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) return write_to(path);

  std::string temporary = target + ".XXXXXX";
  const int made = mkostemp(temporary.data(), O_CLOEXEC);
  if (made < 0) fail(errno);
  close(made);
  try {
    write_to(temporary);
    if (rename(temporary.c_str(), target.c_str()) != 0) fail(errno);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace calltape
