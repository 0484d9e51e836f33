#include "tools/driver/linker/inlined_calls.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <vector>

namespace calltape::driver {
namespace {

std::string linkage_name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  for (const int key : {DW_AT_linkage_name, DW_AT_name}) {
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&function, key, &attribute))) return name;
  }
  return "";
}

int no_separate_file(Dwfl_Module* /*module*/, void** /*user*/, const char* /*name*/, Dwarf_Addr /*base*/,
                     const char* /*file*/, const char* /*link*/, GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

}  // namespace

std::set<std::pair<std::string, std::string>> inlined_calls(std::string_view object) {
  static constexpr Dwfl_Callbacks kCallbacks = {nullptr, no_separate_file, dwfl_offline_section_address,
                                                nullptr};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&kCallbacks), dwfl_end);
  // libdwfl applies the relocations, but takes only a whole file. If it does, it also closes it.
  const int file = memfd_create("object", MFD_CLOEXEC);
  const bool copied = write(file, object.data(), object.size()) == static_cast<ssize_t>(object.size());
  Dwfl_Module* module = copied ? dwfl_report_offline(session.get(), "object", "object", file) : nullptr;
  if (module == nullptr) {
    close(file);
    return {};
  }
  dwfl_report_end(session.get(), nullptr, nullptr);

  std::set<std::pair<std::string, std::string>> calls;
  std::vector<std::pair<Dwarf_Die, std::string>> pending;  // Each with the function that it lies in.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
    pending.emplace_back(*unit, "");
  while (!pending.empty()) {
    auto [entry, function] = std::move(pending.back());
    pending.pop_back();
    if (dwarf_tag(&entry) == DW_TAG_subprogram) function = linkage_name_of(entry);
    if (dwarf_tag(&entry) == DW_TAG_inlined_subroutine) calls.emplace(function, linkage_name_of(entry));
    Dwarf_Die child;
    for (int end = dwarf_child(&entry, &child); end == 0; end = dwarf_siblingof(&child, &child))
      pending.emplace_back(child, function);
  }
  return calls;
}

}  // namespace calltape::driver
