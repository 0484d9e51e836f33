#include "gcc-plugin/hook_calls.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::HookOperand;

// The symbol table keeps the declaration from the garbage collector.
template <typename Declare>
tree find_or_declare(const std::string& symbol, Declare declare) {
  tree name = get_identifier(symbol.c_str());
  if (const symtab_node* known = symtab_node::get_for_asmname(name)) return known->decl;
  tree decl = declare(name);
  DECL_ARTIFICIAL(decl) = DECL_IGNORED_P(decl) = TREE_USED(decl) = TREE_ADDRESSABLE(decl) = 1;
  SET_DECL_ASSEMBLER_NAME(decl, name);
  if (!VAR_P(decl)) {
    cgraph_node::get_create(decl);
  } else if (DECL_EXTERNAL(decl)) {
    varpool_node::get_create(decl);
  } else {
    varpool_node::add(decl);
  }
  return decl;
}

tree routine_decl(const instrument::HookCall& call) {
  return find_or_declare(std::string(call.routine), [&](tree name) {
    std::vector<tree> parameters(1 + call.arguments.size(), pointer_sized_int_node);
    tree type = build_function_type_array(call.has_result ? pointer_sized_int_node : void_type_node,
                                          static_cast<int>(parameters.size()), parameters.data());
    tree decl = build_fn_decl(IDENTIFIER_POINTER(name), type);
    DECL_VISIBILITY(decl) = VISIBILITY_HIDDEN;
    DECL_VISIBILITY_SPECIFIED(decl) = 1;
    add_attribute(decl, "leaf");
    return decl;
  });
}

tree callee_state_decl(const instrument::Site& site) {
  return find_or_declare("*.Lcalltape_callee" + instrument::name_hash(site.name), [](tree name) {
    tree decl = build_decl(UNKNOWN_LOCATION, VAR_DECL, name, unsigned_char_type_node);
    TREE_STATIC(decl) = DECL_PRESERVE_P(decl) = 1;
    // Otherwise a call that is said to be a leaf could not change it.
    TREE_THIS_VOLATILE(decl) = TREE_SIDE_EFFECTS(decl) = 1;
    return decl;
  });
}

tree traced_marker_decl(const instrument::Site& site) {
  return find_or_declare(instrument::traced_marker(site.name), [](tree name) {
    tree decl = build_decl(UNKNOWN_LOCATION, VAR_DECL, name, unsigned_char_type_node);
    TREE_PUBLIC(decl) = DECL_EXTERNAL(decl) = DECL_WEAK(decl) = 1;
    add_attribute(decl, "weak");
    return decl;
  });
}

// A GENERIC expression.
tree operand_expression(HookOperand operand, const instrument::Site& site, const HookOperands& given) {
  const auto compare = [](tree_code code, tree value, int constant) {
    return build2(code, boolean_type_node, value, build_int_cst(TREE_TYPE(value), constant));
  };
  switch (operand) {
    case HookOperand::kZero:
      return integer_zero_node;
    case HookOperand::kFrame:
      return build_call_expr(builtin_decl_explicit(BUILT_IN_DWARF_CFA), 0);
    case HookOperand::kValue:
      return given.value;
    case HookOperand::kSize:
      return given.size;
    case HookOperand::kCapture:
      return size_int(site.flags & abi::kCaptureMask);
    case HookOperand::kCalleeState:
      return build_fold_addr_expr(callee_state_decl(site));
    case HookOperand::kCalleeUntraced:
      if (target().bare_metal) return compare(EQ_EXPR, build_fold_addr_expr(traced_marker_decl(site)), 0);
      return compare(NE_EXPR, callee_state_decl(site), static_cast<int>(abi::CalleeState::kTraced));
    case HookOperand::kEnoughWork:
      return compare(GE_EXPR, given.value, site.smallest_charge);
  }
  gcc_unreachable();
}

tree register_variable(std::string_view name) {
  tree variable = create_tmp_var(pointer_sized_int_node);
  DECL_REGISTER(variable) = DECL_HARD_REGISTER(variable) = 1;
  set_user_assembler_name(variable, std::string(name).c_str());
  return variable;
}

void add_volatile_asm(gimple_seq& statements, gasm* statement, location_t location) {
  gimple_asm_set_volatile(statement, true);
  set_asm_location(statement, location);
  gimple_seq_add_stmt_without_update(&statements, statement);
}

void add_aarch64_call(gimple_seq& statements, const std::string& text, const std::vector<tree>& arguments,
                      const HookOperands& operands) {
  std::vector<AsmOperand> outputs;
  std::vector<AsmOperand> inputs;
  std::vector<std::string_view> clobbers = {"cc"};
  for (const std::string_view name : instrument::kAarch64Registers) {
    if (inputs.size() == arguments.size()) {
      clobbers.push_back(name);
      continue;
    }
    tree variable = register_variable(name);
    gimple_seq_add_stmt_without_update(&statements, gimple_build_assign(variable, arguments[inputs.size()]));
    outputs.push_back({"=r", variable});
    inputs.push_back({"r", variable});
  }
  // A hook may read a value in memory, and set the state of a callee.
  if (arguments.size() > 1) clobbers.emplace_back("memory");
  add_volatile_asm(statements, build_asm(text, outputs, inputs, clobbers), operands.location);
  if (operands.token != NULL_TREE)
    gimple_seq_add_stmt_without_update(&statements, gimple_build_assign(operands.token, outputs[1].value));
}

void add_portable_call(gimple_seq& statements, const std::string& text, const instrument::HookCall& call,
                       const std::vector<tree>& arguments, const HookOperands& operands) {
  auto_vec<tree> all;
  all.safe_push(make_ssa_name(pointer_sized_int_node));
  for (tree argument : arguments) all.safe_push(argument);
  add_volatile_asm(statements, build_asm(text, {{"=r", all[0]}}), operands.location);
  gcall* statement = gimple_build_call_vec(routine_decl(call), all);
  if (call.has_result) gimple_call_set_lhs(statement, operands.token);
  gimple_set_location(statement, operands.location);
  gimple_seq_add_stmt_without_update(&statements, statement);
}

// For the current function and each of its aliases.
std::string traced_markers_text() {
  std::string text;
  const auto add_marker = [](cgraph_node* node, void* markers) {
    if (TREE_PUBLIC(node->decl) && (!DECL_WEAK(node->decl) || DECL_COMDAT(node->decl)))
      *static_cast<std::string*>(markers) += instrument::traced_marker_text(symbol_name(node->decl));
    return false;
  };
  cgraph_node::get(current_function_decl)->call_for_symbol_and_aliases(add_marker, &text, true);
  return text;
}

}  // namespace

void HookCalls::append(gimple_seq& statements, const instrument::Site& site,
                       const instrument::AsmSyntax& syntax, const HookOperands& operands) {
  const instrument::HookCall call = instrument::hook_call(target(), site);
  const auto evaluate = [&](gimple_seq& where, HookOperand operand) {
    return compute(where, fold_convert(pointer_sized_int_node, operand_expression(operand, site, operands)));
  };
  gimple_seq hook = nullptr;
  std::vector<tree> arguments;
  arguments.reserve(call.arguments.size());
  for (const HookOperand argument : call.arguments) arguments.push_back(evaluate(hook, argument));
  if (target().convention() == instrument::Convention::kAarch64) {
    add_aarch64_call(hook, instrument::aarch64_call_text(target(), function_, site, syntax), arguments,
                     operands);
  } else {
    std::string text = instrument::load_site_text(target(), function_, site, syntax, "%0");
    if (target().bare_metal && site.kind == abi::SiteKind::kEnter) text += traced_markers_text();
    add_portable_call(hook, text, call, arguments, operands);
  }

  if (!call.condition) return gimple_seq_add_seq_without_update(&statements, hook);
  tree condition = compute(statements, operand_expression(*call.condition, site, operands));
  conditionals_.push_back({gimple_build_nop(), condition, hook});
  gimple_seq_add_stmt_without_update(&statements, conditionals_.back().place);
}

void HookCalls::finish() {
  for (const auto& [place, condition, hook] : conditionals_) {
    gcond* test =
        gimple_build_cond(NE_EXPR, condition, build_zero_cst(TREE_TYPE(condition)), NULL_TREE, NULL_TREE);
    gimple_stmt_iterator start =
        gsi_start_bb(insert_cond_bb(gimple_bb(place), place, test, profile_probability::even()));
    gsi_insert_seq_after(&start, hook, GSI_NEW_STMT);
    gimple_stmt_iterator at = gsi_for_stmt(place);
    gsi_remove(&at, true);
  }
}

}  // namespace calltape::gcc_plugin
