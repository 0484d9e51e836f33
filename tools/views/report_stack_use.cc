// `calltape report --stack`.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "tools/analysis/stack_use.h"
#include "tools/text/quantities.h"
#include "tools/views/report.h"

namespace calltape {
namespace {

void write_stack(const Query& query, const DeepestStack& stack, JsonWriter& json) {
  query.write_thread(json, stack.thread);
  json.field("own_stack", stack.own_stack);
  json.field("bytes", stack.bytes);
  json.field("depth", stack.depth);
  json.field("time_ns", stack.time_ns);
  json.field("partial", stack.partial);
  write_rows(json, "chain", stack.chain, [&](const StackShare& share) {
    query.write_function(json, share.function);
    json.field("frames", share.frames);
    json.field("bytes", share.bytes);
  });
}

void print_stack(const Query& query, const DeepestStack& stack, std::string& out) {
  query.painter().paint(out, Style::kHeading, query.describe_thread(stack.thread));
  out += fmt::format("{}: {}, {} deep, at {}\n", stack.own_stack ? "" : ", on a fiber's or a signal stack",
                     format_size(stack.bytes), count_of(stack.depth, "call"), format_instant(stack.time_ns));
  if (stack.partial)
    out += "  These calls began before the tape, and others may have been open around them.\n";
  for (const StackShare& share : stack.chain) {
    const bool measured = share.bytes > 0 || &share != &stack.chain.back();
    query.painter().cell(out, Style::kPlain, measured ? format_count(share.bytes) : "-", 11);
    out += "  " + query.names().label(share.function);
    if (share.frames > 1) query.painter().paint(out, Style::kRepeat, " x" + format_count(share.frames));
    query.print_place(out, share.function);
    out += '\n';
  }
  out += '\n';
}

}  // namespace

void show_stack_use(Query& query, size_t top, bool as_json) {
  StackUse use(query.catalog());
  query.read(use);
  const std::vector<DeepestStack> all = use.finish();
  const auto stacks = std::span(all).first(std::min(top, all.size()));
  std::string out;
  if (as_json) {
    JsonWriter json(out);
    json.begin_object();
    write_rows(json, "stacks", stacks, [&](const DeepestStack& stack) { write_stack(query, stack, json); });
    query.finish_json(json, out);
    return;
  }
  for (const DeepestStack& stack : stacks) {
    print_stack(query, stack, out);
    write_output_if_full(out);
  }
  if (all.size() > stacks.size()) out += fmt::format("... and {} more\n\n", format_count(all.size() - top));
  query.painter().paint(
      out, Style::kFaint,
      all.empty() ? "No calls.\n"
                  : "Sizes are bytes. The innermost frame, and untraced code beneath it, add to them.\n");
  write_output(out);
}

}  // namespace calltape
