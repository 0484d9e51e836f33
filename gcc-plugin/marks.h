// What the early stage tells the late one. It travels in attributes, which GCC copies to clones and writes to
// LTO objects, so the late stage needs no options and leaves alone all code that the early one never saw.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/plan.h"
#include "instrument/selection.h"

namespace calltape::gcc_plugin {

// A function is traced if and only if it has a mark.
struct TraceMark {
  std::string name;  // The linkage name, before any cloning or renaming.
  instrument::SourceLocation location;
  bool library = false;
  bool deleting_destructor = false;
  std::string signature = {};  // Encoded, if its values are recorded.
  std::string calls = {};  // The `calls` rules, as in a rules file, for calls that the optimiser makes up.
  uint8_t list_flags = 0;
};

void set_trace_mark(tree decl, const TraceMark& mark);
std::optional<TraceMark> trace_mark(tree decl);
bool is_traced(tree decl);

// For a function that a `skip-short` rule matches.
void set_said_short(tree decl);
bool is_said_short(tree decl);

// How the source spells the pointer of an indirect call. It stays with the call through inlining.
void set_pointer_name(gcall* call, std::string_view name);
std::string_view pointer_name(const gcall* call);

// A direct call of a callee that --calls has chosen. The mark stays with the call through inlining.
struct CalleeMark {
  bool stays_tail_call = false;
  std::string signature = {};  // Encoded, if its values are recorded.
};

void set_callee_mark(gcall* call, const CalleeMark& mark);
// Nothing also if the optimiser has put another callee in its place.
std::optional<CalleeMark> callee_mark(const gcall* call);

// The attribute behind the macros of <calltape/attributes.h>.
void register_rule_attribute();

// For a function as the source declares it. `name` and `file` must outlive the facts.
instrument::FunctionFacts function_facts(tree decl, std::string_view name, std::string_view file);

}  // namespace calltape::gcc_plugin
