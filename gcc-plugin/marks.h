// What the early stage tells the late one. It travels in attributes, which GCC copies to clones and writes to
// LTO objects, so the late stage needs no options and leaves alone all code that the early one never saw.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/plan.h"

namespace calltape::gcc_plugin {

// A function is traced if and only if it has a mark.
struct TraceMark {
  std::string name;  // The linkage name, before any cloning or renaming.
  instrument::SourceLocation location;
  bool library = false;
  bool deleting_destructor = false;
};

void set_trace_mark(tree decl, const TraceMark& mark);
std::optional<TraceMark> trace_mark(tree decl);
bool is_traced(tree decl);

// How the source spells the pointer of an indirect call. It stays with the call through inlining.
void set_pointer_name(gcall* call, std::string_view name);
std::string_view pointer_name(const gcall* call);

}  // namespace calltape::gcc_plugin
