// Names the frames of one process, from its binaries and from the tape's own functions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/text/display_names.h"
#include "tools/unwind/unwind.h"

namespace calltape {

// Strings are raw bytes, and empty where they are not known.
struct FrameName {
  std::string name;  // As the views show it.
  std::string full_name;
  std::string file;
  uint32_t line = 0;
  bool line_is_start = false;  // The line is where the function begins, not where it stands.
  bool inlined = false;        // Into the next frame.
  bool in_runtime = false;
  FunctionId function = kNone;  // Set if it is traced.
  std::string binary;
  std::optional<uint64_t> address;  // In that binary, or else in memory.
};

// The names live as long as this does.
class FrameNames {
 public:
  FrameNames(const Catalog& catalog, const DisplayNames& names, NameStyle style,
             const unwind::AddressSpace& space, std::span<const unwind::Mapping> mappings);

  // The functions that were inlined there, innermost first, and last the real one.
  const std::vector<FrameName>& of_frame(const unwind::Frame& frame);
  const FrameName& of_function(FunctionId id);

  [[nodiscard]] bool is_in_file_of(const FrameName& frame, FunctionId id) const;
  // Where the first hook of a traced function lies in memory, or 0.
  [[nodiscard]] uint64_t code_of(FunctionId id) const;

 private:
  [[nodiscard]] FrameName untraced(std::string_view linkage_name) const;
  [[nodiscard]] FunctionId traced_function(const unwind::Symbol& symbol, const FrameName& found) const;
  [[nodiscard]] std::vector<FrameName> look_up(uint64_t address) const;

  const Catalog& catalog_;
  const DisplayNames& names_;
  NameStyle style_;
  const unwind::AddressSpace& space_;
  std::set<std::string_view> traced_files_;
  std::vector<const unwind::Mapping*>
      mappings_;  // By module; null if it was not mapped, or which is not known.
  std::map<std::pair<std::string_view, uint64_t>, FunctionId> by_address_;  // The path is the mapping's.
  std::multimap<std::string_view, FunctionId> by_name_;
  std::map<uint64_t, std::vector<FrameName>> frames_;
  std::map<FunctionId, FrameName> functions_;
};

}  // namespace calltape
