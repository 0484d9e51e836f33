#include "gcc-plugin/model.h"

#include "gcc-plugin/calls.h"
#include "gcc-plugin/trees.h"
#include "gcc-plugin/values.h"
#include "instrument/names.h"
#include "instrument/record_text.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::Operation;
using Kind = Operation::Kind;

bool is_again_marker(const gimple* statement) {
  const auto* assembly = dyn_cast<const gasm*>(statement);
  return assembly != nullptr && gimple_asm_string(assembly) == instrument::kAgainMarkerText;
}

// The block through which GCC models every longjmp and non-local goto. It holds no code.
bool is_abnormal_dispatcher(basic_block block) {
  const gimple* last = last_stmt(block);
  return last != nullptr && gimple_call_internal_p(last, IFN_ABNORMAL_DISPATCHER);
}

bool starts_with_landing_pad(basic_block block) {
  if (bb_has_eh_pred(block)) return true;
  const auto* label = safe_dyn_cast<glabel*>(first_stmt(block));
  return label != nullptr && DECL_NONLOCAL(gimple_label_label(label));
}

uint32_t size_of(const gimple* statement) {
  if (gimple_clobber_p(statement)) return 0;
  if (!gimple_assign_single_p(statement)) return 1;
  tree type = TREE_TYPE(gimple_assign_lhs(statement));
  return AGGREGATE_TYPE_P(type) ? 1 + size_of_bulk(std::max<HOST_WIDE_INT>(int_size_in_bytes(type), 0)) : 1;
}

class BlockReader {
 public:
  BlockReader(instrument::Block& model, BlockAnchors& anchors, const instrument::Selection& selection)
      : model_(model), anchors_(anchors), selection_(selection) {}

  void read() {
    gimple_stmt_iterator at = gsi_start_nondebug_after_labels_bb(anchors_.block);
    if (starts_with_landing_pad(anchors_.block)) add(Kind::kLandingPad, gsi_stmt(at), {});
    for (; !gsi_end_p(at); gsi_next_nondebug(&at)) {
      gimple* statement = gsi_stmt(at);
      if (auto* call = dyn_cast<gcall*>(statement)) {
        read_call(call);
      } else if (is_again_marker(statement)) {
        add(Kind::kAgainMarker, statement, statement);
      } else if (is_value_marker(statement)) {
        ++model_.size;
      } else if (is_a<gasm*>(statement)) {
        read_assembly(at);
      } else if (is_a<greturn*>(statement)) {
        add(Kind::kReturn, statement, statement);
      } else {
        model_.size += size_of(statement);
      }
    }
  }

 private:
  void read_call(gcall* call) {
    const bool gets_hooks = is_traced(current_function_decl);
    if (gets_hooks &&
        !instrument::may_make_tail_calls(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(current_function_decl))))
      gimple_call_set_tail(call, false);
    CallDescription description = describe_call(call, selection_);
    model_.size += description.size;
    const bool stays_tail_call =
        description.operation && description.operation->tail && description.operation->kind != Kind::kBulk;
    if (gets_hooks && !stays_tail_call) gimple_call_set_tail(call, false);
    if (!description.operation) return;
    model_.operations.push_back(std::move(*description.operation));
    anchors_.operations.push_back({call, call, std::move(description.symbol), description.length});
  }

  // Adjacent asm statements are one operation: old code passes values between them in registers.
  void read_assembly(gimple_stmt_iterator& at) {
    gimple* first = gsi_stmt(at);
    bool may_block = false;
    for (gimple_stmt_iterator next = at; !gsi_end_p(next); gsi_next_nondebug(&next)) {
      const auto* assembly = dyn_cast<gasm*>(gsi_stmt(next));
      if (assembly == nullptr || is_again_marker(assembly) || is_value_marker(assembly)) break;
      may_block |= instrument::may_block(target(), gimple_asm_string(assembly));
      ++model_.size;
      at = next;
    }
    if (may_block) add(Kind::kBlockingAsm, first, gsi_stmt(at));
  }

  // The operation is at `first`, but has no statements if it has no `last`.
  void add(Kind kind, gimple* first, gimple* last) {
    const location_t location =
        first != nullptr && gimple_has_location(first) ? gimple_location(first) : cfun->function_end_locus;
    model_.operations.push_back({.kind = kind, .name = "", .location = source_location(location)});
    anchors_.operations.push_back({last != nullptr ? first : nullptr, last, "", NULL_TREE});
  }

  instrument::Block& model_;
  BlockAnchors& anchors_;
  const instrument::Selection& selection_;
};

// A deleting destructor has the name of the destructor that it calls. One destruction counts once: under the
// plain name here if that call was inlined, or else in the callee.
bool calls_its_namesake(const instrument::FunctionModel& function) {
  const std::string name = instrument::demangle(function.name);
  return std::ranges::any_of(function.blocks, [&](const instrument::Block& block) {
    return std::ranges::any_of(block.operations, [&](const Operation& operation) {
      return operation.name != function.name && instrument::demangle(operation.name) == name;
    });
  });
}

}  // namespace

Model build_model(const TraceMark& mark) {
  Model model;
  model.function = {.name = mark.name,
                    .location = mark.location,
                    .library = mark.library,
                    .dynamic_stack = cfun->calls_alloca != 0,
                    .blocks = {},
                    .signature = mark.signature,
                    .list_flags = mark.list_flags};
  instrument::Selection selection;
  selection.parse(mark.calls, "");

  std::unordered_map<basic_block, uint32_t> numbers;
  const auto number = [&](basic_block block) {
    if (is_abnormal_dispatcher(block) || !numbers.try_emplace(block, model.blocks.size()).second) return;
    model.blocks.push_back({block, {}});
  };
  basic_block block = single_succ(ENTRY_BLOCK_PTR_FOR_FN(cfun));
  number(block);
  FOR_EACH_BB_FN(block, cfun) number(block);

  for (BlockAnchors& anchors : model.blocks) {
    instrument::Block& described = model.function.blocks.emplace_back();
    BlockReader(described, anchors, selection).read();
    for (edge exit : anchors.block->succs) {
      if (numbers.contains(exit->dest)) described.successors.push_back(numbers[exit->dest]);
    }
  }
  if (mark.deleting_destructor && calls_its_namesake(model.function)) model.function.name += ".deleting";
  return model;
}

}  // namespace calltape::gcc_plugin
