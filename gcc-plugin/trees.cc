#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

vec<tree, va_gc>* build_operands(const std::vector<AsmOperand>& operands) {
  vec<tree, va_gc>* list = nullptr;
  for (const AsmOperand& operand : operands) {
    tree constraint = build_tree_list(NULL_TREE, build_text(operand.constraint));
    vec_safe_push(list, build_tree_list(constraint, operand.value));
  }
  return list;
}

}  // namespace

const instrument::Target& target() {
  static const std::optional<instrument::Target> found =
      instrument::find_target(CALLTAPE_TRIPLE, POINTER_SIZE, BYTES_BIG_ENDIAN);
  if (!found) {
    fatal_error(UNKNOWN_LOCATION, "calltape: %s",
                instrument::unsupported_target_message(CALLTAPE_TRIPLE, POINTER_SIZE).c_str());
  }
  return *found;
}

std::string_view symbol_name(tree decl) {
  tree name = DECL_ASSEMBLER_NAME(decl);
  while (IDENTIFIER_TRANSPARENT_ALIAS(name)) name = TREE_CHAIN(name);
  return targetm.strip_name_encoding(IDENTIFIER_POINTER(name));
}

std::string_view without_suffixes(std::string_view symbol) {
  if (symbol.starts_with('"')) return symbol.substr(1, symbol.rfind('"') - 1);
  return symbol.substr(0, symbol.find('.', 1));
}

std::string_view declared_name(tree decl) {
  return DECL_NAME(decl) != NULL_TREE ? IDENTIFIER_POINTER(DECL_NAME(decl)) : "";
}

instrument::SourceLocation source_location(location_t location) {
  const expanded_location place = expand_location(location);
  if (place.file == nullptr) return {};
  // LTO objects hold their paths with -ffile-prefix-map already applied.
  return {in_lto_p ? place.file : remap_debug_filename(place.file), static_cast<uint32_t>(place.line)};
}

// GCC writes the file's name before the statement's text, in quotes and without escapes.
void set_asm_location(gasm* statement, location_t location) {
  const char* file = expand_location(location).file;
  const bool plain =
      file == nullptr || std::string_view(file).find_first_of("\"\\\n") == std::string_view::npos;
  gimple_set_location(statement, plain ? location : BUILTINS_LOCATION);
}

bool is_from_system_header(tree decl) { return expand_location(DECL_SOURCE_LOCATION(decl)).sysp; }

bool has_attribute(tree decl, const char* name) {
  return lookup_attribute(name, DECL_ATTRIBUTES(decl)) != NULL_TREE;
}

void add_attribute(tree decl, const char* name, tree arguments) {
  DECL_ATTRIBUTES(decl) = tree_cons(get_identifier(name), arguments, DECL_ATTRIBUTES(decl));
}

cgraph_node* body_of(tree decl) {
  cgraph_node* node = decl != NULL_TREE ? cgraph_node::get(decl) : nullptr;
  if (node == nullptr || node->ifunc_resolver) return nullptr;
  node = node->ultimate_alias_target();
  if (!node->has_gimple_body_p()) return nullptr;
  const function* fn = DECL_STRUCT_FUNCTION(node->decl);
  return fn != nullptr && fn->cfg != nullptr ? node : nullptr;
}

tree build_text(std::string_view text) {
  const std::string terminated(text);
  tree string = build_string(terminated.size() + 1, terminated.c_str());
  TREE_TYPE(string) = build_array_type_nelts(char_type_node, terminated.size() + 1);
  return string;
}

tree compute(gimple_seq& statements, tree expression) {
  gimple_seq added = nullptr;
  tree value = force_gimple_operand(expression, &added, /*simple=*/true, NULL_TREE);
  gimple_seq_add_seq_without_update(&statements, added);
  return value;
}

gasm* build_asm(std::string_view text, const std::vector<AsmOperand>& outputs,
                const std::vector<AsmOperand>& inputs, const std::vector<std::string_view>& clobbers) {
  vec<tree, va_gc>* clobber_list = nullptr;
  for (const std::string_view name : clobbers) {
    vec_safe_push(clobber_list, build_tree_list(NULL_TREE, build_text(name)));
  }
  gasm* statement = gimple_build_asm_vec(std::string(text).c_str(), build_operands(inputs),
                                         build_operands(outputs), clobber_list, nullptr);
  for (const AsmOperand& output : outputs) {
    if (TREE_CODE(output.value) == SSA_NAME) SSA_NAME_DEF_STMT(output.value) = statement;
  }
  return statement;
}

}  // namespace calltape::gcc_plugin
