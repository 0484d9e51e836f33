#include "gcc-plugin/late_pass.h"

#include "gcc-plugin/calls.h"
#include "gcc-plugin/hooks.h"
#include "gcc-plugin/marks.h"
#include "gcc-plugin/model.h"
#include "gcc-plugin/trees.h"
#include "gcc-plugin/values.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::Hook;
using instrument::Site;
using Kind = instrument::Operation::Kind;

void add(gimple_seq& statements, gimple* statement) {
  gimple_seq_add_stmt_without_update(&statements, statement);
}

void insert_at_start(basic_block block, gimple_seq statements) {
  gimple_stmt_iterator start = gsi_after_labels(block);
  gsi_insert_seq_before(&start, statements, GSI_SAME_STMT);
}

// A copy, since splitting an edge reorders the list.
std::vector<edge> normal_edges(vec<edge, va_gc>* edges) {
  std::vector<edge> normal;
  for (edge candidate : edges) {
    if ((candidate->flags & EDGE_COMPLEX) == 0) normal.push_back(candidate);
  }
  return normal;
}

// The second return of a call such as setjmp enters its block from the top.
bool starts_with_returns_twice(basic_block block) {
  const gimple* first = gsi_stmt(gsi_start_nondebug_after_labels_bb(block));
  return first != nullptr && is_gimple_call(first) && (gimple_call_flags(first) & ECF_RETURNS_TWICE) != 0 &&
         bb_has_abnormal_pred(block);
}

// The three functions below call `build` for a new sequence for each place that needs one.
template <typename Build>
void insert_on_entry(basic_block block, Build build) {
  if (!starts_with_returns_twice(block)) return insert_at_start(block, build());
  for (edge entry : normal_edges(block->preds)) insert_at_start(split_edge(entry), build());
}

template <typename Build>
void insert_before(gimple* statement, Build build) {
  basic_block block = gimple_bb(statement);
  if (starts_with_returns_twice(block) && statement == gsi_stmt(gsi_start_nondebug_after_labels_bb(block))) {
    return insert_on_entry(block, build);
  }
  gimple_stmt_iterator at = gsi_for_stmt(statement);
  gsi_insert_seq_before(&at, build(), GSI_SAME_STMT);
}

// A call that may throw, or an asm goto, ends its block.
template <typename Build>
void insert_after(gimple* statement, Build build) {
  if (stmt_ends_bb_p(statement)) {
    for (edge exit : normal_edges(gimple_bb(statement)->succs)) insert_at_start(split_edge(exit), build());
    return;
  }
  gimple_stmt_iterator at = gsi_for_stmt(statement);
  gsi_insert_seq_after(&at, build(), GSI_SAME_STMT);
}

tree call_target(const gimple* call) {
  tree pointer = gimple_call_fn(call);
  return unshare_expr(TREE_CODE(pointer) == OBJ_TYPE_REF ? OBJ_TYPE_REF_EXPR(pointer) : pointer);
}

// Carries out the plan for the current function.
class Instrumenter {
 public:
  explicit Instrumenter(const TraceMark& mark)
      : model_(build_model(mark)),
        plan_(instrument::make_plan(target(), model_.function)),
        hooks_(model_.function),
        work_(plan_.counts_work ? create_tmp_reg(pointer_sized_int_node, "work") : NULL_TREE) {}

  void run() {
    for (size_t b = 0; b < model_.blocks.size(); ++b) {
      const auto& [block, anchors] = model_.blocks[b];
      for (size_t i = 0; i < anchors.size(); ++i) {
        instrument(model_.function.blocks[b].operations[i], block, anchors[i], plan_.blocks[b].operations[i]);
      }
      if (const uint32_t work = plan_.blocks[b].work; work != 0) {
        insert_on_entry(block, [&] { return add_work(build_int_cst(pointer_sized_int_node, work)); });
      }
      if (const std::optional<Site>& charge = plan_.blocks[b].charge) {
        insert_on_entry(block, [&] {
          gimple_seq statements = nullptr;
          append_hook(statements, *charge, {}, NULL_TREE);
          return statements;
        });
      }
    }
    if (!model_.function.signature.empty()) lower_value_markers(hooks_);
    gimple_seq enter = nullptr;
    hooks_.append(enter, plan_.enter,
                  {.callee = "", .location = DECL_SOURCE_LOCATION(current_function_decl)});
    clear_work(enter);
    insert_at_start(split_edge(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun))), enter);
    hooks_.finish();
    note_traced_body(current_function_decl, model_.function);
  }

 private:
  void instrument(const instrument::Operation& operation, basic_block block, const Anchor& anchor,
                  const instrument::OperationPlan& plan) {
    const Kind kind = operation.kind;
    tree token = kind == Kind::kIndirectCall ? create_tmp_reg(pointer_sized_int_node, "token") : NULL_TREE;
    const auto before = [&] {
      gimple_seq statements = nullptr;
      if (kind == Kind::kReturn)
        record_result(statements, hooks_, model_.function, as_a<greturn*>(anchor.first));
      if (operation.chosen)
        record_callee_arguments(statements, hooks_, operation, as_a<gcall*>(anchor.first));
      for (const Site& site : plan.before) append_hook(statements, site, anchor, token);
      return statements;
    };
    const auto after = [&] {
      gimple_seq statements = nullptr;
      if (operation.chosen) record_callee_result(statements, hooks_, operation, as_a<gcall*>(anchor.first));
      append_hook(statements, *plan.after, anchor, token);
      // After a longjmp the counter holds whatever its register did.
      if (kind == Kind::kReturnsTwice || kind == Kind::kLandingPad) clear_work(statements);
      return statements;
    };

    if (!plan.before.empty()) insert_before(anchor.first, before);
    if (plan.after)
      anchor.last != nullptr ? insert_after(anchor.last, after) : insert_at_start(block, after());
    if (kind == Kind::kBulk && plan_.counts_work) count_bytes(anchor);
    if (kind == Kind::kAgainMarker) {
      gimple_stmt_iterator marker = gsi_for_stmt(anchor.first);
      gsi_remove(&marker, true);
    }
  }

  void append_hook(gimple_seq& statements, const Site& site, const Anchor& anchor, tree token) {
    HookOperands operands{
        .callee = anchor.symbol,
        .location = anchor.first != nullptr ? gimple_location(anchor.first) : UNKNOWN_LOCATION};
    if (site.hook == Hook::kCharge) operands.value = work_;
    if (site.hook == Hook::kIndirectBack) operands.value = token;
    if (site.hook == Hook::kIndirect) {
      operands.value = call_target(anchor.first);
      operands.token = token;
    }
    hooks_.append(statements, site, operands);
    if (site.hook == Hook::kCharge) clear_work(statements);
  }

  void count_bytes(const Anchor& call) const {
    const auto build = [&] {
      gimple_seq statements = nullptr;
      tree bytes = make_ssa_name(pointer_sized_int_node);
      tree work = make_ssa_name(pointer_sized_int_node);
      add(statements, gimple_build_assign(bytes, NOP_EXPR, call.length));
      add(statements, gimple_build_assign(work, RSHIFT_EXPR, bytes,
                                          build_int_cst(integer_type_node, instrument::kBulkShift)));
      add(statements, add_work(work));
      return statements;
    };
    // Counting an argument first spares the register that would carry it over the call.
    call.length == gimple_call_lhs(call.first) ? insert_after(call.first, build)
                                               : insert_before(call.first, build);
  }

  [[nodiscard]] gimple* add_work(tree amount) const {
    return gimple_build_assign(work_, PLUS_EXPR, work_, amount);
  }

  void clear_work(gimple_seq& statements) const {
    if (work_ != NULL_TREE)
      add(statements, gimple_build_assign(work_, build_zero_cst(pointer_sized_int_node)));
  }

  const Model model_;
  const instrument::Plan plan_;
  HookBuilder hooks_;
  tree work_;  // A plain variable until the pass ends and GCC rewrites it into SSA form.
};

constexpr pass_data kLatePassData = {.type = GIMPLE_PASS,
                                     .name = "calltape",
                                     .optinfo_flags = OPTGROUP_NONE,
                                     .tv_id = TV_PLUGIN_RUN,
                                     .properties_required = PROP_cfg | PROP_ssa,
                                     .properties_provided = 0,
                                     .properties_destroyed = 0,
                                     .todo_flags_start = 0,
                                     .todo_flags_finish = 0};

class LatePass : public gimple_opt_pass {
 public:
  LatePass() : gimple_opt_pass(kLatePassData, g) {}

  unsigned execute(function* fn) override {
    const std::optional<TraceMark> mark = trace_mark(fn->decl);
    if (!mark) {
      note_untraced_body(fn->decl, build_model({}).function);
      return 0;
    }
    free_dominance_info(CDI_DOMINATORS);
    forbid_red_zone(fn);
    Instrumenter(*mark).run();
    mark_virtual_operands_for_renaming(fn);
    return TODO_update_ssa;
  }
};

}  // namespace

opt_pass* make_late_pass() { return new LatePass(); }

}  // namespace calltape::gcc_plugin
