// Unwinds the threads that test/lit/unwind/Inputs/capture.c has saved, and prints their frames.
//
//   print-stacks [--search=FOLDER] [--built-as=FILE] [--lines[=PATH]] [--paths] [--anchors] [--damage=ROUNDS]
//   < CAPTURES
//
// --built-as   The program had the build id of this file.
// --lines      Source lines too, for all binaries or those whose path begins so.
// --paths      One line for each different stack, with names only.
// --damage     Prints only how the stacks end when words of their memory and registers are overwritten.
#include <fmt/format.h>

#include <cstring>
#include <iostream>
#include <map>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include "tools/unwind/unwind.h"

namespace calltape::unwind {
namespace {

using Options = std::map<std::string, std::string>;

struct Capture {
  Processor processor;
  std::string context;
  std::vector<std::pair<uint64_t, std::string>> memory;
};

struct Input {
  std::vector<Mapping> mappings;
  std::vector<Capture> captures;
  std::vector<Anchor> anchors;
};

Mapping parse_mapping(const std::string& line) {
  Mapping mapping;
  std::string ignored;
  char dash = 0;
  std::istringstream(line) >> std::hex >> mapping.begin >> dash >> mapping.end >> ignored >>
      mapping.file_offset >> ignored >> ignored >> mapping.path;
  return mapping;
}

Input read_input() {
  Input input;
  Capture capture{};
  std::string kind;
  for (uint64_t number = 0, size = 0; std::cin >> kind >> std::hex >> number >> size;) {
    std::string bytes(size, '\0');
    std::cin.ignore().read(bytes.data(), static_cast<std::streamsize>(size));
    if (kind == "mapping") input.mappings.push_back(parse_mapping(bytes));
    if (kind == "anchor")
      input.anchors.insert(input.anchors.begin(), {number, std::stoull(bytes, nullptr, 16)});
    if (kind == "memory") capture.memory.emplace_back(number, bytes);
    if (kind == "registers") capture = {static_cast<Processor>(number), bytes, std::move(capture.memory)};
    if (kind == "end") input.captures.push_back(std::exchange(capture, {}));
  }
  return input;
}

Stack unwind_capture(const AddressSpace& space, const Capture& capture, std::span<const Anchor> anchors) {
  std::vector<MemoryBlock> blocks;
  blocks.reserve(capture.memory.size());
  for (const auto& [address, bytes] : capture.memory)
    blocks.push_back({address, std::as_bytes(std::span(bytes))});
  return unwind(space,
                {registers_from_signal_context(capture.processor, std::as_bytes(std::span(capture.context))),
                 blocks, anchors});
}

std::string name_of(const AddressSpace& space, const Frame& frame) {
  if (frame.signal_return) return "<signal>";
  const std::optional<Symbol> symbol = space.symbol_at(frame.instruction());
  if (!symbol || symbol->path.empty()) return "??";
  const std::string_view name =
      symbol->name.empty() ? symbol->path.substr(symbol->path.rfind('/') + 1) : symbol->name;
  return fmt::format("{}{}", name, symbol->in_runtime ? " (runtime)" : "");
}

std::string ending_of(const Stack& stack) {
  return stack.stop == Stop::kComplete ? "complete" : "stops: " + stack.reason;
}

void print_frames(const AddressSpace& space, const Stack& stack, const Options& options) {
  auto gap = stack.gaps.begin();
  for (const Frame& frame : stack.frames) {
    if (frame.method == Method::kAnchor) fmt::print("gap: {}\n", *gap++);
    fmt::print("{} by {}{}\n", name_of(space, frame), method_name(frame.method),
               frame.anchor ? fmt::format(", anchor {}", *frame.anchor) : "");
    const std::optional<Symbol> symbol = space.symbol_at(frame.instruction());
    if (!options.contains("--lines") || !symbol || !symbol->path.starts_with(options.at("--lines"))) continue;
    for (const SourceFrame& source : space.source_at(frame.instruction()))
      fmt::print("  in {} at {}:{}\n", source.function, source.file, source.line);
  }
  fmt::print("{}\n", ending_of(stack));
}

// Overwrites a few words near the start with noise, or with other words, which look real.
void damage(std::string& bytes, const std::string& stack, std::mt19937_64& random) {
  const auto word_in = [&](const std::string& text) {
    return random() % (std::min<size_t>(text.size(), 1024) / 8) * 8;
  };
  for (uint64_t count = random() % 8; count > 0; --count) {
    uint64_t word = random() >> (random() % 64);
    if (random() % 4 != 0) std::memcpy(&word, &stack[word_in(stack)], 8);
    std::memcpy(&bytes[word_in(bytes)], &word, 8);
  }
}

void print_damaged(const AddressSpace& space, const Input& input, int rounds) {
  std::mt19937_64 random(1);
  size_t complete = 0, longest = 0;
  for (int round = 0; round < rounds; ++round) {
    Capture capture = input.captures[random() % input.captures.size()];
    std::string& stack = capture.memory.at(0).second;
    damage(stack, stack, random);
    damage(capture.context, stack, random);
    const Stack result = unwind_capture(space, capture, input.anchors);
    for (const Frame& frame : result.frames) name_of(space, frame);
    if ((result.stop == Stop::kComplete) != result.reason.empty())
      fmt::print("no reason in round {}\n", round);
    complete += result.stop == Stop::kComplete ? 1 : 0;
    longest = std::max(longest, result.frames.size());
  }
  fmt::print("{} complete, {} stopped, at most {} frames\n", complete, rounds - complete, longest);
}

void run(const Options& options) {
  Input input = read_input();
  if (!options.contains("--anchors")) input.anchors.clear();
  if (options.contains("--built-as"))
    input.mappings.at(0).build_id = build_id_of_file(options.at("--built-as"));
  SearchPaths paths;
  if (options.contains("--search")) paths.folders.push_back(options.at("--search"));
  Binaries binaries(paths);
  AddressSpace space(binaries, input.captures.at(0).processor);
  for (const Mapping& mapping : input.mappings) space.map(mapping);
  if (options.contains("--damage")) return print_damaged(space, input, std::stoi(options.at("--damage")));

  std::set<std::string> seen;
  for (const Capture& capture : input.captures) {
    const Stack stack = unwind_capture(space, capture, input.anchors);
    if (!options.contains("--paths")) {
      print_frames(space, stack, options);
      continue;
    }
    std::string path;
    for (const Frame& frame : stack.frames) path += name_of(space, frame) + " < ";
    if (seen.insert(path).second) fmt::print("{}{}\n", path, ending_of(stack));
  }
  for (const std::string& problem : binaries.problems()) fmt::print("problem: {}\n", problem);
}

}  // namespace
}  // namespace calltape::unwind

int main(int count, char** arguments) {
  calltape::unwind::Options options;
  for (const std::string argument : std::span(arguments + 1, count - 1)) {
    const size_t equals = std::min(argument.find('='), argument.size());
    options[argument.substr(0, equals)] = argument.substr(std::min(equals + 1, argument.size()));
  }
  calltape::unwind::run(options);
}
