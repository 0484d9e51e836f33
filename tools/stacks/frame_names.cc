#include "tools/stacks/frame_names.h"

#include <algorithm>

#include "instrument/names.h"
#include "tools/unwind/symbols.h"

namespace calltape {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The dynamic linker knows a library by the path that it opened, and the kernel by where that leads, as from
// libz.so.1 to libz.so.1.3.
const unwind::Mapping* mapping_of(const Module& module, std::span<const unwind::Mapping> mappings) {
  auto found = std::ranges::find(mappings, module.path, &unwind::Mapping::path);
  if (found == mappings.end() && !module.executable && !module.path.empty()) {
    found = std::ranges::find_if(mappings, [&](const unwind::Mapping& mapping) {
      return (std::string(base_name(mapping.path)) + '.')
          .starts_with(std::string(base_name(module.path)) + '.');
    });
  }
  return found != mappings.end() ? &*found : nullptr;
}

}  // namespace

FrameNames::FrameNames(const Catalog& catalog, const DisplayNames& names, NameStyle style,
                       const unwind::AddressSpace& space, std::span<const unwind::Mapping> mappings)
    : catalog_(catalog), names_(names), style_(style), space_(space) {
  for (const Module& module : catalog.modules) mappings_.push_back(mapping_of(module, mappings));
  if (mappings.empty()) return;
  // A tape of many processes may have several builds of one file, and their addresses must not be mixed up.
  std::map<const unwind::Mapping*, size_t> builds;
  for (const unwind::Mapping* mapping : mappings_) ++builds[mapping];
  for (const unwind::Mapping*& mapping : mappings_) {
    if (mapping != nullptr) traced_files_.insert(mapping->path);
    if (builds[mapping] > 1) mapping = nullptr;
  }
  for (FunctionId id = 0; id < catalog.functions.size(); ++id) {
    const Function& function = catalog.functions[id];
    if (function.module == kNone) continue;
    by_name_.emplace(function.name, id);
    if (const unwind::Mapping* mapping = mappings_[function.module];
        mapping != nullptr && function.address != 0)
      by_address_.try_emplace({mapping->path, function.address}, id);
  }
}

// A compiler's clones, such as `parse.cold`, count as their source function.
FrameName FrameNames::untraced(std::string_view linkage_name) const {
  FrameName frame;
  frame.full_name = instrument::demangle(unwind::source_name(linkage_name));
  frame.name = style_ == NameStyle::kShort ? instrument::short_name(frame.full_name) : frame.full_name;
  return frame;
}

FunctionId FrameNames::traced_function(const unwind::Symbol& symbol, const FrameName& found) const {
  if (const auto entry = by_address_.find({symbol.path, symbol.function}); entry != by_address_.end())
    return entry->second;
  if (!traced_files_.contains(symbol.path)) return kNone;
  for (auto [entry, end] = by_name_.equal_range(found.full_name); entry != end; ++entry) {
    if (found.file.empty() || base_name(found.file) == base_name(catalog_.functions[entry->second].file))
      return entry->second;
  }
  return kNone;
}

std::vector<FrameName> FrameNames::look_up(uint64_t address) const {
  const unwind::Symbol symbol = space_.symbol_at(address).value_or(unwind::Symbol{"", "", address});
  std::vector<unwind::SourceFrame> sources = space_.source_at(address);
  if (sources.empty()) sources.emplace_back();
  // The symbol has the name that callers know, where DWARF may have an internal one.
  if (!symbol.name.empty()) sources.back().function = symbol.name;
  std::vector<FrameName> frames;
  for (const unwind::SourceFrame& source : sources) {
    FrameName& frame = frames.emplace_back(untraced(source.function));
    frame.file = source.file;
    frame.line = source.line;
    frame.inlined = &source != &sources.back();
    frame.in_runtime = symbol.in_runtime;
    frame.binary = symbol.path;
    frame.address = symbol.address;
  }
  FrameName& real = frames.back();
  real.function = traced_function(symbol, real);
  if (real.function == kNone) return frames;
  const Function& function = catalog_.functions[real.function];
  real.name = names_.name(real.function);
  real.full_name = function.name;
  if (real.line == 0) {
    real.file = function.file;
    real.line = function.line;
    real.line_is_start = true;
  }
  return frames;
}

const std::vector<FrameName>& FrameNames::of_frame(const unwind::Frame& frame) {
  const auto [entry, added] = frames_.try_emplace(frame.instruction());
  if (!added) return entry->second;
  entry->second = look_up(frame.instruction());
  if (frame.signal_return) {
    FrameName name;
    name.name = name.full_name = "<signal handler called>";
    name.binary = entry->second.back().binary;
    name.address = entry->second.back().address;
    entry->second = {name};
  }
  return entry->second;
}

const FrameName& FrameNames::of_function(FunctionId id) {
  const auto [entry, added] = functions_.try_emplace(id);
  FrameName& frame = entry->second;
  if (!added) return frame;
  const Function& function = catalog_.functions[id];
  frame.name = names_.name(id);
  frame.full_name = function.name;
  if (!function.traced) return frame;
  frame.function = id;
  frame.file = function.file;
  frame.line = function.line;
  frame.line_is_start = true;
  if (function.module != kNone) frame.binary = catalog_.modules[function.module].path;
  return frame;
}

bool FrameNames::is_in_file_of(const FrameName& frame, FunctionId id) const {
  const uint32_t module = catalog_.functions[id].module;
  return module != kNone && mappings_[module] != nullptr && mappings_[module]->path == frame.binary;
}

uint64_t FrameNames::code_of(FunctionId id) const {
  const Function& function = catalog_.functions[id];
  if (function.module == kNone || function.hook_address == 0 || mappings_[function.module] == nullptr)
    return 0;
  const uint64_t begin = mappings_[function.module]->begin;
  const std::optional<unwind::AddressSpace::Place> place = space_.place_of(begin);
  if (!place || place->is_offset) return 0;
  return begin - place->address + function.hook_address;
}

}  // namespace calltape
