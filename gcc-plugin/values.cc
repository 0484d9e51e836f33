#include "gcc-plugin/values.h"

#include "gcc-plugin/signatures.h"
#include "gcc-plugin/trees.h"
#include "instrument/values.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::Piece;
using instrument::PieceOperand;
using instrument::ValueLayout;

// A marker's operands are those of its hook, and then the piece's capture and place.
constexpr std::string_view kValueMarkerText = "# calltape: value";

tree word(uint64_t number) { return build_int_cst(uint64_type_node, static_cast<HOST_WIDE_INT>(number)); }

tree unsigned_type(uint64_t bytes) {
  return build_nonstandard_integer_type(bytes * BITS_PER_UNIT, /*unsignedp=*/1);
}

// GIMPLE does not extend a pointer.
tree widened(tree value) {
  if (POINTER_TYPE_P(TREE_TYPE(value))) value = fold_convert(pointer_sized_int_node, value);
  return fold_convert(uint64_type_node, value);
}

// An argument or result, as the function or the call has it.
class Passed {
 public:
  Passed(tree value, const ValueLayout& layout)
      : value_(value),
        is_object_(instrument::is_passed_object(layout)),
        bytes_(layout.by_reference ? POINTER_SIZE_UNITS : layout.bits / BITS_PER_UNIT),
        is_float_(!layout.by_reference && layout.kind == ValueLayout::Kind::kFloat) {}

  // False where a call does not agree with its callee's declaration.
  [[nodiscard]] bool has_its_type() const {
    tree type = TREE_TYPE(value_);
    const HOST_WIDE_INT bytes = int_size_in_bytes(type);
    if (is_object_) return POINTER_TYPE_P(type) || (AGGREGATE_TYPE_P(type) && bytes == bytes_);
    if (is_float_) return SCALAR_FLOAT_TYPE_P(type) && bytes == bytes_;
    return (INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type)) && bytes >= bytes_;
  }

  // A GENERIC expression of 64 bits, or null.
  [[nodiscard]] tree operand(const PieceOperand& operand) const {
    if (operand.base == PieceOperand::Base::kZero) return word(operand.addend);
    tree base = operand.base == PieceOperand::Base::kBytes ? read(operand) : address();
    if (base == NULL_TREE) return NULL_TREE;
    return fold_build2(PLUS_EXPR, uint64_type_node, widened(base), word(operand.addend));
  }

 private:
  [[nodiscard]] bool is_hidden_pointer() const { return is_object_ && POINTER_TYPE_P(TREE_TYPE(value_)); }

  // Taking the address of any other object would move it to the stack, and cost the function its tail calls.
  [[nodiscard]] tree address() const {
    if (is_hidden_pointer()) return unshare_expr(value_);
    return TREE_ADDRESSABLE(TREE_TYPE(value_)) ? build_fold_addr_expr(unshare_expr(value_)) : NULL_TREE;
  }

  [[nodiscard]] tree read(const PieceOperand& operand) const {
    tree value = unshare_expr(value_);
    if (is_hidden_pointer()) {
      tree any_alias = build_pointer_type_for_mode(char_type_node, ptr_mode, /*can_alias_all=*/true);
      tree bytes = build_aligned_type(build_array_type_nelts(unsigned_char_type_node, bytes_), BITS_PER_UNIT);
      value = build2(MEM_REF, bytes, value, build_int_cst(any_alias, 0));
    }
    if (is_object_) {
      return build3(BIT_FIELD_REF, unsigned_type(operand.size), value,
                    bitsize_int(operand.size * BITS_PER_UNIT),
                    bitsize_int(operand.stored_offset(target(), bytes_) * BITS_PER_UNIT));
    }
    if (is_float_) value = fold_build1(VIEW_CONVERT_EXPR, unsigned_type(bytes_), value);
    return fold_build2(RSHIFT_EXPR, uint64_type_node, widened(value),
                       word(uint64_t{operand.offset} * BITS_PER_UNIT));
  }

  tree value_;
  bool is_object_;
  HOST_WIDE_INT bytes_;
  bool is_float_;
};

// Calls `use(piece, value, size)` once the operands of each piece have been appended to `statements`.
template <typename Use>
void take_apart(gimple_seq& statements, tree value, const ValueLayout& layout, uint32_t index, Use use) {
  const Passed passed(value, layout);
  if (!passed.has_its_type()) return;
  for (const Piece& piece : instrument::pieces(target(), layout, index)) {
    tree first = passed.operand(piece.value);
    if (first == NULL_TREE) continue;
    first = compute(statements, first);
    use(piece, first, compute(statements, passed.operand(piece.size)));
  }
}

void record(gimple_seq& statements, HookBuilder& hooks, tree value, const ValueLayout& layout, uint32_t index,
            std::string_view callee) {
  take_apart(statements, value, layout, index, [&](const Piece& piece, tree first, tree size) {
    hooks.append(statements, instrument::value_site(piece.capture, piece.place, callee),
                 {.value = first, .size = size, .callee = ""});
  });
}

// What is left of a result that the function fails to give.
bool is_undefined(tree value) {
  return TREE_CODE(value) == SSA_NAME && SSA_NAME_IS_DEFAULT_DEF(value) &&
         (SSA_NAME_VAR(value) == NULL_TREE || VAR_P(SSA_NAME_VAR(value)));
}

}  // namespace

void mark_arguments(cgraph_node* node, const instrument::Signature& signature) {
  const FunctionScope scope(DECL_STRUCT_FUNCTION(node->decl));
  gimple_seq statements = nullptr;
  const auto add_marker = [&](const Piece& piece, tree value, tree size) {
    const std::vector<AsmOperand> inputs = {{"g", value},
                                            {"g", size},
                                            {"n", word(static_cast<uint8_t>(piece.capture))},
                                            {"n", word(piece.place)}};
    // Callers must have written all that a pointer leads to, since a hook here or at the exit may read it.
    gasm* marker = build_asm(kValueMarkerText, {}, inputs, {"memory"});
    gimple_asm_set_volatile(marker, true);
    gimple_seq_add_stmt_without_update(&statements, marker);
  };
  const std::vector<unsigned> positions = written_arguments(node->decl);
  for (uint32_t index = 0; index < positions.size(); ++index) {
    tree parameter = chain_index(static_cast<int>(positions[index]), DECL_ARGUMENTS(node->decl));
    take_apart(statements, parameter, signature.arguments[index], index, add_marker);
  }
  gimple_stmt_iterator start = gsi_start_bb(split_edge(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun))));
  gsi_insert_seq_after(&start, statements, GSI_NEW_STMT);
}

bool is_value_marker(const gimple* statement) {
  const auto* assembly = dyn_cast<const gasm*>(statement);
  return assembly != nullptr && gimple_asm_string(assembly) == kValueMarkerText;
}

void lower_value_markers(HookBuilder& hooks) {
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, cfun) {
    for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at);) {
      if (!is_value_marker(gsi_stmt(at))) {
        gsi_next(&at);
        continue;
      }
      auto* marker = as_a<gasm*>(gsi_stmt(at));
      const auto input = [marker](unsigned index) { return TREE_VALUE(gimple_asm_input_op(marker, index)); };
      gimple_seq statements = nullptr;
      const auto capture = static_cast<abi::Capture>(tree_to_uhwi(input(2)));
      hooks.append(statements, instrument::value_site(capture, tree_to_uhwi(input(3))),
                   {.value = input(0), .size = input(1), .callee = ""});
      gsi_insert_seq_before(&at, statements, GSI_SAME_STMT);
      unlink_stmt_vdef(marker);
      gsi_remove(&at, true);
      release_defs(marker);
    }
  }
}

void record_result(gimple_seq& statements, HookBuilder& hooks, const instrument::FunctionModel& function,
                   const greturn* exit) {
  const std::optional<instrument::Signature> signature = instrument::decode_signature(function.signature);
  tree value = gimple_return_retval(exit);
  if (signature && signature->result && value != NULL_TREE && !is_undefined(value)) {
    record(statements, hooks, value, *signature->result, abi::kResultIndex, "");
  }
}

void record_callee_arguments(gimple_seq& statements, HookBuilder& hooks,
                             const instrument::Operation& operation, const gcall* call) {
  const std::optional<instrument::Signature> signature = instrument::decode_signature(operation.signature);
  if (!signature) return;
  // Any other count means hidden arguments, such as a constructor's table of virtual bases.
  const size_t count = signature->arguments.size();
  if (signature->variadic ? gimple_call_num_args(call) < count : gimple_call_num_args(call) != count) return;
  for (uint32_t index = 0; index < count; ++index) {
    record(statements, hooks, gimple_call_arg(call, index), signature->arguments[index], index,
           operation.name);
  }
}

void record_callee_result(gimple_seq& statements, HookBuilder& hooks, const instrument::Operation& operation,
                          gcall* call) {
  const std::optional<instrument::Signature> signature = instrument::decode_signature(operation.signature);
  if (!signature || !signature->result) return;
  tree type = gimple_call_return_type(call);
  if (gimple_call_lhs(call) == NULL_TREE) {
    if (!is_gimple_reg_type(type) || VOID_TYPE_P(type)) return;
    gimple_call_set_lhs(call, make_ssa_name(type, call));
    update_stmt(call);
  }
  record(statements, hooks, gimple_call_lhs(call), *signature->result, abi::kResultIndex, operation.name);
}

}  // namespace calltape::gcc_plugin
