// GCC's headers in the order that they need, and all that depends on GCC's version or target.
// The plugin also loads into lto1, so it may refer to a function or variable of a front end only weakly.
#pragma once

// GCC poisons names that the standard library uses, so every standard header of the plugin comes first.
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

// clang-format off
#include <gcc-plugin.h>
#include <backend.h>
#include <target.h>
#include <rtl.h>
#include <tree.h>
#include <cp/cp-tree.h>
#include <gimple.h>
#include <cfghooks.h>
#include <tree-pass.h>
#include <ssa.h>
#include <cgraph.h>
#include <diagnostic.h>
#include <attribs.h>
#include <builtins.h>
#include <cfganal.h>
#include <cfgloop.h>
#include <context.h>
#include <file-prefix-map.h>
#include <fold-const.h>
#include <gimple-iterator.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <langhooks.h>
#include <opts.h>
#include <output.h>
#include <toplev.h>
#include <tree-cfg.h>
#include <tree-cfgcleanup.h>
#include <tree-into-ssa.h>
#include <varasm.h>
#include <bversion.h>
// clang-format on

// Null in lto1. The header of the last one is not installed.
// NOLINTBEGIN(readability-redundant-declaration)
[[gnu::weak]] extern cpp_reader* parse_in;
[[gnu::weak]] extern mkdeps* cpp_get_deps(cpp_reader*);
[[gnu::weak]] extern void deps_add_dep(mkdeps*, const char*);
// NOLINTEND(readability-redundant-declaration)

namespace calltape::gcc_plugin {

#if BUILDING_GCC_MAJOR >= 14
inline gimple* last_stmt(basic_block block) { return last_nondebug_stmt(block); }
#endif

// One that knows the front end's formats, such as %T.
inline std::unique_ptr<pretty_printer> clone_diagnostic_printer() {
#if BUILDING_GCC_MAJOR >= 15
  return global_dc->clone_printer();
#else
  return std::unique_ptr<pretty_printer>(global_dc->printer->clone());
#endif
}

// Lists a file in the output of -MD and the like.
inline void add_dependency(const std::string& path) {
  if (&parse_in == nullptr || parse_in == nullptr) return;
  if (mkdeps* dependencies = cpp_get_deps(parse_in)) deps_add_dep(dependencies, path.c_str());
}

// The characters that stand for themselves in an asm template only after a percent sign.
#ifdef ASSEMBLER_DIALECT
inline constexpr std::string_view kEscapedInAsm = "%{|}";
#else
inline constexpr std::string_view kEscapedInAsm = "%";
#endif

#ifdef TARGET_X32
inline bool uses_intel_syntax() { return ASSEMBLER_DIALECT == ASM_INTEL; }

// GCC cannot see a call inside inline assembly. It has this flag for a hidden call of its own, and the flag
// has no other effect.
inline void forbid_red_zone(function* fn) { fn->machine->pc_thunk_call_expanded = 1; }
#else
inline bool uses_intel_syntax() { return false; }
inline void forbid_red_zone(function* /*fn*/) {}
#endif

// A variable that lies at the current function's canonical frame address, where its stack arguments begin.
// __builtin_dwarf_cfa would take a register, and in a function that realigns its stack through a register
// (DRAP) it points into a copy of the frame's top.
inline tree build_frame_variable() {
  tree variable = build_decl(UNKNOWN_LOCATION, VAR_DECL, NULL_TREE, char_type_node);
  DECL_ARTIFICIAL(variable) = 1;
  TREE_ADDRESSABLE(variable) = 1;
  TREE_USED(variable) = 1;
  SET_DECL_RTL(variable, gen_rtx_MEM(QImode, virtual_incoming_args_rtx));
  return variable;
}

// An explicit specialisation is written out like any other function, so it does not count.
inline bool is_template_instance(tree decl) {
  return lang_GNU_CXX() && DECL_LANG_SPECIFIC(decl) != nullptr && DECL_TEMPLATE_INSTANTIATION(decl);
}

// Makes `fn` the current function for as long as it lives.
class FunctionScope {
 public:
  explicit FunctionScope(function* fn) { push_cfun(fn); }
  ~FunctionScope() { pop_cfun(); }
  FunctionScope(const FunctionScope&) = delete;
  FunctionScope& operator=(const FunctionScope&) = delete;
};

}  // namespace calltape::gcc_plugin
