// The names under which the views show functions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

enum class NameStyle : uint8_t { kShort, kFull };

// Names depend on all the functions of a tape, called or not, so no filter changes them.
class DisplayNames {
 public:
  DisplayNames(std::span<const Function> functions, NameStyle style);

  // Differs for functions whose full names differ. Raw bytes.
  [[nodiscard]] const std::string& name(FunctionId function) const { return names_[function]; }

  // The name made printable, with the file where static functions share it: `init [net.c]`.
  [[nodiscard]] const std::string& label(FunctionId function) const { return labels_[function]; }

 private:
  std::vector<std::string> names_;
  std::vector<std::string> labels_;
};

// `net.c:12`, printable; empty if the file is not known.
std::string short_location(const std::string& file, uint32_t line);

// `ifp->if_output at ip.c:12`, printable.
std::string call_site_text(const CallSite& site);

}  // namespace calltape
