// Where the launcher keeps what it makes for one link.
#pragma once

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace calltape::driver {

// A private folder. An interrupt ends the compiler at once, and this process when the folder is gone.
class Workplace {
 public:
  Workplace() {
    std::string name = std::filesystem::temp_directory_path() / "calltape-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot create " + name);
    path_ = name;
    sigset_t endings;
    sigemptyset(&endings);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&endings, signal);
    pthread_sigmask(SIG_BLOCK, &endings, &mask_);
  }
  ~Workplace() {
    std::error_code error;
    std::filesystem::remove_all(path_, error);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  sigset_t mask_{};
};

}  // namespace calltape::driver
