// Small questions about GCC's trees, and small builders, that both stages need.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/plan.h"

namespace calltape::gcc_plugin {

// What GCC compiles for, once it has read its options. An unsupported target is a fatal error.
const instrument::Target& target();

// The name that the assembler knows `decl` by.
std::string_view symbol_name(tree decl);

// A symbol's name without what GCC appends for clones, parts and local functions, and without the quotes
// of an asm label.
std::string_view without_suffixes(std::string_view symbol);

// Empty for an unnamed declaration.
std::string_view declared_name(tree decl);

// Inside a macro, this is where the macro is used.
instrument::SourceLocation source_location(location_t location);

void set_asm_location(gasm* statement, location_t location);

bool is_from_system_header(tree decl);

bool has_attribute(tree decl, const char* name);
void add_attribute(tree decl, const char* name, tree arguments = NULL_TREE);

// The function whose body a call of `decl` runs, aliases aside, if this unit has that body.
cgraph_node* body_of(tree decl);

tree build_text(std::string_view text);

// Appends the statements that compute a GENERIC expression, and returns its value.
tree compute(gimple_seq& statements, tree expression);

struct AsmOperand {
  std::string_view constraint;
  tree value;
};

// An asm statement that is not volatile.
gasm* build_asm(std::string_view text, const std::vector<AsmOperand>& outputs = {},
                const std::vector<AsmOperand>& inputs = {},
                const std::vector<std::string_view>& clobbers = {});

}  // namespace calltape::gcc_plugin
