#include "gcc-plugin/hooks.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::HookValue;

std::string operand(std::string_view modifier, size_t number) {
  return "%" + std::string(modifier) + std::to_string(number);
}

// The register is named in the AT&T part of the text, but Intel syntax prints it without its sign.
std::string register_operand(size_t number) {
  return (uses_intel_syntax() ? "%%" : "") + operand("q", number);
}

std::map<int, tree> find_register_variables() {
  std::map<int, tree> variables;
  for (tree variable : cfun->local_decls) {
    if (!VAR_P(variable) || !DECL_HARD_REGISTER(variable) || is_global_var(variable)) continue;
    tree& widest = variables[decode_reg_name(std::string(symbol_name(variable)).c_str())];
    if (widest == NULL_TREE || tree_int_cst_lt(DECL_SIZE(widest), DECL_SIZE(variable))) widest = variable;
  }
  return variables;
}

bool overwrites(const instrument::Site& site, int number) {
  const auto is_that_register = [number](std::string_view name) {
    return decode_reg_name(std::string(name).c_str()) == number;
  };
  switch (target().convention()) {
    case instrument::Convention::kX86:
      return std::ranges::any_of(instrument::hook_clobbers(site.hook), is_that_register) ||
             (site.hook == instrument::Hook::kIndirect && is_that_register("rax"));
    case instrument::Convention::kAarch64:
      return std::ranges::any_of(instrument::kAarch64Registers, is_that_register);
    case instrument::Convention::kPortable:
      return number >= 0 && fixed_regs[number] == 0;
  }
  gcc_unreachable();
}

}  // namespace

HookBuilder::HookBuilder(const instrument::FunctionModel& function)
    : function_(function),
      calls_(function),
      frame_(build_frame_variable()),
      register_variables_(find_register_variables()) {
  syntax_.escaped = kEscapedInAsm;
  syntax_.escape = '%';
  syntax_.function = symbol_name(current_function_decl);
  syntax_.unique = "%=";
  if (uses_intel_syntax()) {
    syntax_.begin_att = ".att_syntax";
    syntax_.end_att = ".intel_syntax noprefix";
  }
}

// GCC does not protect `register long r10 asm("r10")` from a hook that overwrites r10.
void HookBuilder::append(gimple_seq& statements, const instrument::Site& site, const HookOperands& operands) {
  gimple_seq restore = nullptr;
  for (const auto& [number, variable] : register_variables_) {
    if (!overwrites(site, number) || !is_gimple_reg_type(TREE_TYPE(variable))) continue;
    tree saved = make_ssa_name(TREE_TYPE(variable));
    gimple_seq_add_stmt_without_update(&statements, gimple_build_assign(saved, variable));
    gimple_seq_add_stmt_without_update(&restore, gimple_build_assign(variable, saved));
  }
  syntax_.callee = operands.callee;
  if (target().convention() == instrument::Convention::kX86) {
    gimple_seq_add_stmt_without_update(&statements, build_x86(site, operands));
  } else {
    calls_.append(statements, site, syntax_, operands);
  }
  gimple_seq_add_seq_without_update(&statements, restore);
}

gasm* HookBuilder::build_x86(const instrument::Site& site, const HookOperands& operands) const {
  std::vector<AsmOperand> outputs;
  std::vector<AsmOperand> inputs;
  std::vector<std::string_view> clobbers = instrument::hook_clobbers(site.hook);
  instrument::X86Syntax syntax = syntax_;
  switch (instrument::hook_value(site.hook)) {
    case HookValue::kNone:
      break;
    case HookValue::kAnyRegister:
      syntax.value = register_operand(0);
      inputs = {{"r", operands.value}};
      break;
    case HookValue::kTwoRegisters:
      syntax.value = register_operand(0);
      syntax.size = register_operand(1);
      inputs = {{"r", operands.value}, {"r", operands.size}};
      clobbers.emplace_back("memory");
      break;
    case HookValue::kRaxInOut:
      outputs.push_back({"=a", operands.token});
      inputs.push_back({"0", operands.value});
      break;
  }
  const std::string frame = operand("", outputs.size() + inputs.size());
  syntax.load_frame = uses_intel_syntax() ? "lea r10," + frame : "leaq " + frame + ",%%r10";
  inputs.push_back({"m", frame_});

  // On x86 every asm statement overwrites the flags.
  gasm* hook = build_asm(instrument::hook_text(target(), function_, site, syntax), outputs, inputs, clobbers);
  gimple_asm_set_volatile(hook, true);
  set_asm_location(hook, operands.location);
  return hook;
}

}  // namespace calltape::gcc_plugin
