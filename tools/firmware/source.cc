#include "tools/firmware/source.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <system_error>

namespace calltape::firmware {
namespace {

constexpr std::string_view kTcp = "tcp://";

int connect_to(const std::string& name) {
  const size_t colon = name.rfind(':');
  if (colon <= kTcp.size() || colon + 1 == name.size())
    throw std::runtime_error(name + " must read tcp://HOST:PORT");
  std::string host = name.substr(kTcp.size(), colon - kTcp.size());
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), &name[colon + 1], &hints, &found))
    throw std::runtime_error("cannot find " + name + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  int error = 0;
  for (; found != nullptr; found = found->ai_next) {
    const int connection = socket(found->ai_family, found->ai_socktype | SOCK_CLOEXEC, found->ai_protocol);
    if (connection >= 0 && connect(connection, found->ai_addr, found->ai_addrlen) == 0) return connection;
    error = errno;
    close(connection);
  }
  throw std::system_error(error, std::generic_category(), "cannot connect to " + name);
}

int open_source(const std::string& name) {
  if (name.starts_with(kTcp)) return connect_to(name);
  if (name == "-") return dup(STDIN_FILENO);
  // Otherwise a serial port may wait for a carrier.
  const int descriptor = open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + name);
  fcntl(descriptor, F_SETFL, 0);
  return descriptor;
}

// As a serial port starts out, it changes and swallows bytes, and echoes them to the firmware. Its speed and
// framing stay. Returns the old settings, or nothing if it is no terminal or is the user's own.
std::optional<termios> make_raw(int descriptor) {
  termios old{};
  if (tcgetattr(descriptor, &old) != 0 || tcgetpgrp(descriptor) >= 0) return std::nullopt;
  termios raw = old;
  cfmakeraw(&raw);
  raw.c_cflag = old.c_cflag | CLOCAL | CREAD;
  tcsetattr(descriptor, TCSANOW, &raw);
  return old;
}

}  // namespace

Source::Source(const std::string& name) : name_(name), descriptor_(open_source(name)) {
  struct stat status{};
  fstat(descriptor_, &status);
  if (S_ISREG(status.st_mode)) {
    void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (mapping != MAP_FAILED)
      mapping_ = {static_cast<const char*>(mapping), static_cast<size_t>(status.st_size)};
    return;
  }
  endless_ = S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, &old_mask_);
  signals_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  old_settings_ = make_raw(descriptor_);
}

Source::~Source() {
  if (!mapping_.empty()) munmap(const_cast<char*>(mapping_.data()), mapping_.size());
  if (old_settings_) tcsetattr(descriptor_, TCSANOW, &*old_settings_);
  close(descriptor_);
  if (signals_ < 0) return;
  // The tape is about to be finished, as they asked.
  for (signalfd_siginfo taken{}; ::read(signals_, &taken, sizeof taken) > 0;) continue;
  close(signals_);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

std::string_view Source::read() {
  std::array<pollfd, 2> waits = {{{descriptor_, POLLIN, 0}, {signals_, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), -1));
  if (waits[1].revents != 0) return {};
  const ssize_t size = TEMP_FAILURE_RETRY(::read(descriptor_, buffer_.data(), buffer_.size()));
  // A board that is reset or unplugged ends its connection with an error.
  if (size < 0 && !endless_) throw std::system_error(errno, std::generic_category(), "cannot read " + name_);
  return {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace calltape::firmware
