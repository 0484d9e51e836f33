// The code of a process: finds its binaries, and names its addresses.
//
// Files are opened and their tables read when they are first needed, and answers are cached. So a Binaries
// and the address spaces that use it belong to one thread at a time. Every view and pointer lives as long as
// the Binaries.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/unwind/registers.h"

namespace calltape::unwind {

class Binary;

// A range of addresses that holds code. It may hold the data of the same file too.
struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;  // Of `begin`.
  // Run-time less link-time addresses. If it is given, `file_offset` is not needed.
  std::optional<uint64_t> bias = {};
  std::string path = {};      // Empty for code made at run time. `[vdso]` is the vDSO.
  std::string build_id = {};  // Raw bytes. If it is empty, the file at `path` is taken on trust.
  std::string image =
      {};  // The whole ELF image, for what is no file. Without it, this machine's vDSO is tried.
};

// Where to look for binaries and debug files. Nothing is ever fetched over the network.
struct SearchPaths {
  // Each is tried as a sysroot, as a folder that holds the file by its name, and as one with `.build-id/`.
  // After them come the mapping's own path and /usr/lib/debug.
  std::vector<std::string> folders = {};
};

// The files that address spaces share.
class Binaries {
 public:
  explicit Binaries(SearchPaths paths = {});
  ~Binaries();
  Binaries(const Binaries&) = delete;
  Binaries& operator=(const Binaries&) = delete;

  // One sentence for each file that was needed so far and is missing, damaged or of another build. It names
  // the file.
  [[nodiscard]] std::vector<std::string> problems() const;

  // Opens nothing yet.
  Binary& binary_of(const Mapping& mapping, Processor processor);

 private:
  SearchPaths paths_;
  std::map<std::string, std::unique_ptr<Binary>> binaries_;
};

// What the symbol tables say of an address.
struct Symbol {
  std::string_view name;  // The linkage name, `NAME@plt` in a PLT, or empty if no symbol covers the address.
  std::string_view path;  // The mapping's.
  uint64_t address =
      0;  // At link time. It is the offset in the file if that is missing and no bias was given.
  uint64_t function =
      0;  // Where its function begins, likewise. Unwind tables may know that without a name. Or 0.
  bool in_runtime = false;  // It lies in calltape's hooks or runtime.
};

struct SourceFrame {
  std::string_view function;  // The linkage name if there is one. May be empty.
  std::string file;           // Empty if it is not known.
  uint32_t line = 0;
};

// A copy serves the child of a fork.
class AddressSpace {
 public:
  // An address, as its binary knows it.
  struct Place {
    Binary* binary;
    uint64_t address;
    bool is_offset = false;  // In the file, which is missing, so that the link-time address is not known.
  };

  AddressSpace(Binaries& binaries, Processor processor) : binaries_(&binaries), processor_(processor) {}

  // Replaces whatever was mapped at those addresses.
  void map(const Mapping& mapping);

  // Opens the file now. For a recorder, as a program may delete or rebuild its files.
  void open(uint64_t address) const;

  [[nodiscard]] Processor processor() const { return processor_; }

  // These three have no answer for an address outside all mappings. For a frame, ask with
  // Frame::instruction().
  [[nodiscard]] std::optional<Place> place_of(uint64_t address) const;
  // Cheap: reads no DWARF.
  [[nodiscard]] std::optional<Symbol> symbol_at(uint64_t address) const;
  // The functions that were inlined at the address, innermost first, and last the real one. Empty without
  // DWARF.
  [[nodiscard]] std::vector<SourceFrame> source_at(uint64_t address) const;

 private:
  struct Range {
    uint64_t begin;
    uint64_t shift;  // An address less this is a link-time address or, if `by_offset`, an offset in the file.
    bool by_offset;
    Binary* binary;
  };

  Binaries* binaries_;
  Processor processor_;
  std::map<uint64_t, Range> ranges_;  // By their ends.
};

// The raw build id of an ELF file, or nothing if it has none or cannot be read.
std::string build_id_of_file(const std::string& path);

}  // namespace calltape::unwind
