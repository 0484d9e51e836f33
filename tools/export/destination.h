// Files and folders that appear under their names only once they are whole, and only for their owner.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace calltape {

// Appends to a file, which it creates private to its owner. Errors are std::system_error and name `shown_as`.
class AppendedFile {
 public:
  AppendedFile(const std::filesystem::path& path, std::string shown_as);

  void write(std::string_view bytes);
  void close();

 private:
  [[noreturn]] void fail() const;

  std::string shown_as_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

// Only one may exist at a time, since it handles the signals that end the tool.
class Destination {
 public:
  enum class Kind : uint8_t { kFile, kFolder };

  Destination(const std::string& name, Kind kind);
  ~Destination();
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  // Where to write: NAME.partial-XXXXXX, or NAME itself if that is a pipe or a device.
  [[nodiscard]] const std::string& path() const { return path_; }
  // Replaces whatever has the name. Without this call, what was written is removed.
  void commit();

 private:
  Kind kind_;
  std::filesystem::path final_path_;
  std::string path_;
};

}  // namespace calltape
