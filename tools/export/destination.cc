#include "tools/export/destination.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace calltape {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> partial_path = nullptr;

[[noreturn]] void cannot_write(const std::string& name, int error = errno) {
  throw std::system_error(error, std::generic_category(), "cannot write " + name);
}

// Removes a file, or a folder of files, with system calls alone, so that a signal handler may call it.
void remove_partial() {
  const char* path = partial_path.exchange(nullptr);
  if (path == nullptr || unlink(path) == 0) return;
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 4096> entries;
  for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      unlinkat(folder, entry->d_name, 0);
      offset += entry->d_reclen;
    }
  }
  close(folder);
  rmdir(path);
}

void remove_partial_and_die(int signal) {
  remove_partial();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Replaces the XXXXXX at the end of `path`.
bool create_uniquely(std::string& path, Destination::Kind kind) {
  if (kind == Destination::Kind::kFolder) return mkdtemp(path.data()) != nullptr;
  const int descriptor = mkstemp(path.data());
  return descriptor >= 0 && close(descriptor) == 0;
}

}  // namespace

AppendedFile::AppendedFile(const fs::path& path, std::string shown_as)
    : shown_as_(std::move(shown_as)), file_(nullptr, std::fclose) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor >= 0) file_.reset(fdopen(descriptor, "a"));
  if (!file_) fail();
  std::setvbuf(file_.get(), nullptr, _IONBF, 0);
}

void AppendedFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void AppendedFile::close() {
  if (std::fclose(file_.release()) != 0) fail();
}

void AppendedFile::fail() const { cannot_write(shown_as_); }

Destination::Destination(const std::string& name, Kind kind) : kind_(kind), final_path_(name), path_(name) {
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (fs::exists(status) && fs::is_directory(status) != (kind == Kind::kFolder))
    cannot_write(name, kind == Kind::kFolder ? ENOTDIR : EISDIR);
  if (fs::is_other(status)) return;

  // A symbolic link stays one.
  final_path_ = fs::weakly_canonical(name, error);
  if (error) cannot_write(name, error.value());
  if (kind == Kind::kFolder && !final_path_.has_filename()) final_path_ = final_path_.parent_path();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(signal, remove_partial_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A limit on file sizes then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // The name is filled in where the handler reads it, so a signal finds the file as soon as that exists.
  path_ = final_path_.string() + ".partial-XXXXXX";
  partial_path = path_.c_str();
  if (!create_uniquely(path_, kind)) {
    partial_path = nullptr;
    cannot_write(name);
  }
}

Destination::~Destination() {
  std::error_code ignored;
  if (partial_path != nullptr) fs::remove_all(path_, ignored);
  partial_path = nullptr;
}

void Destination::commit() {
  if (partial_path == nullptr) return;
  if (kind_ == Kind::kFolder) fs::remove_all(final_path_);
  if (std::rename(path_.c_str(), final_path_.c_str()) != 0) cannot_write(final_path_);
  partial_path = nullptr;
}

}  // namespace calltape
