#include "gcc-plugin/early_stage.h"

#include "gcc-plugin/body.h"
#include "gcc-plugin/calls.h"
#include "gcc-plugin/dead_branches.h"
#include "gcc-plugin/inline_only.h"
#include "gcc-plugin/marks.h"
#include "gcc-plugin/pointer_names.h"
#include "gcc-plugin/resolvers.h"
#include "gcc-plugin/signatures.h"
#include "gcc-plugin/trees.h"
#include "gcc-plugin/values.h"
#include "instrument/record_text.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::Level;
using instrument::Selection;
using instrument::Treatment;

// A thunk that adjusts its result has a body like any function.
bool is_thunk(tree decl) {
  const std::string_view symbol = symbol_name(decl);
  return symbol.starts_with("_ZTh") || symbol.starts_with("_ZTv") || symbol.starts_with("_ZTc");
}

bool can_have_hooks(tree decl) {
  return !has_attribute(decl, "no_instrument_function") && !has_attribute(decl, "naked") && !is_thunk(decl) &&
         lookup_attribute("interrupt", TYPE_ATTRIBUTES(TREE_TYPE(decl))) == NULL_TREE;
}

// What a function's name adds to that of the source function it was cut out of, in Clang's words where Clang
// has the same part. Empty for a whole function.
std::string_view part_suffix(tree decl) {
  if (!DECL_ARTIFICIAL(decl)) return "";
  const std::string_view symbol = symbol_name(decl);
  if (symbol.ends_with(".actor")) return ".resume";
  if (symbol.ends_with(".destroy")) return ".destroy";
  const size_t outlined = symbol.find("._omp_");
  return outlined != std::string_view::npos ? symbol.substr(outlined) : "";
}

// A part of a coroutine or an OpenMP region belongs to the function that takes its address.
tree source_function(cgraph_node* node) {
  ipa_ref* reference = nullptr;
  if (part_suffix(node->decl).empty() || node->iterate_referring(0, reference) == nullptr) return node->decl;
  auto* owner = dyn_cast<cgraph_node*>(reference->referring);
  return owner != nullptr && owner != node ? source_function(owner) : node->decl;
}

struct Decision {
  TraceMark mark;
  Treatment treatment = Treatment::kSkip;
  bool values = false;
  bool said_short = false;
};

Decision decide(cgraph_node* node, const Selection& selection) {
  tree source = source_function(node);
  const std::string_view name = without_suffixes(symbol_name(source));
  Decision decision;
  decision.mark = {.name = std::string(name).append(part_suffix(node->decl)),
                   .location = source_location(DECL_SOURCE_LOCATION(node->decl)),
                   .library = is_from_system_header(source),
                   .deleting_destructor = declared_name(node->decl) == "__dt_del "};
  if (!can_have_hooks(node->decl) || !can_have_hooks(source)) return decision;

  instrument::FunctionFacts facts = function_facts(source, name, decision.mark.location.file);
  facts.ordinary = !decision.mark.library && !DECL_DECLARED_INLINE_P(source) && !DECL_ARTIFICIAL(source) &&
                   !is_template_instance(source);
  decision.treatment = selection.treatment(facts);
  decision.mark.list_flags = selection.list_flags(facts);
  decision.said_short = selection.says_short(facts);
  decision.values = source == node->decl && selection.wants_values(facts);
  // This body is only for inlining, and there may be no other.
  if (DECL_EXTERNAL(node->decl) && decision.treatment == Treatment::kKeep) {
    decision.treatment = Treatment::kTraceIfItStays;
  }
  return decision;
}

// The start of a coroutine builds its result in place, even one that is returned in registers. On SPARC, GCC
// then crashes unless it inlines the function.
void build_result_in_variable() {
  tree result = DECL_RESULT(current_function_decl);
  if (target().convention() != instrument::Convention::kPortable || !AGGREGATE_TYPE_P(TREE_TYPE(result)) ||
      aggregate_value_p(result, current_function_decl) != 0) {
    return;
  }
  const walk_tree_fn replace = [](tree* node, int* /*walk_subtrees*/, void* data) -> tree {
    if (TREE_CODE(*node) == RESULT_DECL) *node = static_cast<tree>(static_cast<walk_stmt_info*>(data)->info);
    return NULL_TREE;
  };
  tree variable = create_tmp_var(TREE_TYPE(result));
  TREE_ADDRESSABLE(variable) = TREE_ADDRESSABLE(result);
  walk_stmt_info walk{};
  walk.info = variable;
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, cfun) {
    for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
      walk_gimple_op(gsi_stmt(at), replace, &walk);
  }
}

// Forbids inlining, and leaves the rest of what GCC learns across functions alone: without it the code is
// slower and draws new warnings. The marker is a side effect, so no call is dropped or merged.
void keep(cgraph_node* node) {
  tree decl = node->decl;
  DECL_UNINLINABLE(decl) = 1;
  add_attribute(decl, "noinline");

  const FunctionScope scope(DECL_STRUCT_FUNCTION(decl));
  build_result_in_variable();
  gasm* marker = build_asm(instrument::kAgainMarkerText);
  gimple_asm_set_volatile(marker, true);
  set_asm_location(marker, DECL_SOURCE_LOCATION(decl));
  // A block of its own keeps the marker out of a loop that starts the body.
  gimple_stmt_iterator start = gsi_start_bb(split_edge(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun))));
  gsi_insert_after(&start, marker, GSI_NEW_STMT);
}

// Returns the encoded signature.
std::string keep_with_values(cgraph_node* node) {
  const instrument::Signature signature = signature_of(node->decl);
  mark_arguments(node, signature);
  keep(node);
  // A clone may lose its result. But the clones that the source asks for must be made.
  if (!has_attribute(node->decl, "target_clones") && !has_attribute(node->decl, "omp declare simd")) {
    add_attribute(node->decl, "noclone");
  }
  return instrument::encode(signature);
}

// Also in untraced functions, since they may be inlined into traced ones. Types are not whole after this
// stage.
void mark_chosen_calls(cgraph_node* node, const Selection& selection) {
  for (cgraph_edge* edge = node->callees; edge != nullptr; edge = edge->next_callee) {
    tree callee = edge->call_stmt != nullptr ? gimple_call_fndecl(edge->call_stmt) : NULL_TREE;
    if (callee == NULL_TREE) continue;
    if (const std::optional<instrument::CalleeChoice> choice = choose(callee, selection)) {
      const bool has_values = choice->values && prototype_p(TREE_TYPE(callee));
      set_callee_mark(edge->call_stmt,
                      {choice->stays_tail_call, has_values ? instrument::encode(signature_of(callee)) : ""});
    }
  }
}

std::string calls_rules(const Selection& selection) {
  std::string text;
  for (const auto& [key, pattern] : selection.rules()) {
    if (key == "calls") text += "calls '" + pattern + "'\n";
  }
  return text;
}

// Passes the pointer through an empty asm statement, so that the call stays indirect.
void hide_target(gcall* call) {
  tree pointer = gimple_call_fn(call);
  if (TREE_CODE(pointer) == OBJ_TYPE_REF) pointer = OBJ_TYPE_REF_EXPR(pointer);
  tree hidden = create_tmp_reg(TREE_TYPE(pointer));
  gasm* barrier = build_asm("", {{"=r", hidden}}, {{"0", pointer}});
  set_asm_location(barrier, gimple_location(call));
  gimple_stmt_iterator at = gsi_for_stmt(call);
  gsi_insert_before(&at, barrier, GSI_SAME_STMT);
  gimple_call_set_fn(call, hidden);
}

// Untraced functions get names too, since they may be inlined into traced ones.
void prepare_indirect_calls(cgraph_node* node, bool hide) {
  if (node->indirect_calls == nullptr) return;
  const Body body(node);
  const FunctionScope scope(body.fn());
  std::vector<gcall*> calls = body.calls();
  std::erase_if(calls, [](gcall* call) { return gimple_call_internal_p(call) || gimple_call_fndecl(call); });
  for (gcall* call : calls) set_pointer_name(call, spell_pointer(body, call));
  if (!hide) return;
  for (gcall* call : calls) {
    if ((gimple_call_flags(call) & ECF_RETURNS_TWICE) == 0) hide_target(call);
  }
}

// Whether `reference` reads a member or an element of a constant with static storage.
bool is_in_constant_table(tree reference) {
  if (TREE_CODE(reference) != COMPONENT_REF && TREE_CODE(reference) != ARRAY_REF) return false;
  tree table = get_base_address(reference);
  return table != NULL_TREE && VAR_P(table) && TREE_READONLY(table) && is_global_var(table);
}

tree make_table_read_volatile(tree* node, int* /*walk_subtrees*/, void* /*user*/) {
  if (TREE_CODE(*node) != CALL_EXPR || CALL_EXPR_FN(*node) == NULL_TREE) return NULL_TREE;
  tree* pointer = &CALL_EXPR_FN(*node);
  while (CONVERT_EXPR_P(*pointer) || location_wrapper_p(*pointer)) pointer = &TREE_OPERAND(*pointer, 0);
  if (is_in_constant_table(*pointer)) {
    *pointer = copy_node(*pointer);
    TREE_THIS_VOLATILE(*pointer) = 1;
    TREE_SIDE_EFFECTS(*pointer) = 1;
  }
  return NULL_TREE;
}

void list_as_left_inline(const TraceMark& mark, abi::InlineReason reason) {
  symtab->finalize_toplevel_asm(
      build_text(instrument::left_inline_text(target(), mark.name, mark.location, reason)));
}

}  // namespace

void adjust_compiler_options(const Selection& selection) {
  // It would make one constructor two functions, of which one calls the other.
  flag_declone_ctor_dtor = 0;
  if (selection.level() == Level::kSource) flag_devirtualize = flag_devirtualize_speculatively = 0;
  // It would drop a `new` together with its `delete`.
  if (std::ranges::any_of(std::array{"_Znwm", "_Znam", "_Znwj", "_Znaj"},
                          [&](const char* name) { return selection.choice({name, ""}).has_value(); }))
    flag_allocation_dce = 0;
}

void protect_table_calls(tree decl) {
  if (is_from_system_header(decl)) return;
  walk_tree_without_duplicates(&DECL_SAVED_TREE(decl), make_table_read_volatile, nullptr);
}

bool run_early_stage(const Selection& selection) {
  InlineOnlyFunctions inline_only;
  const auto is_kept = [&](cgraph_node* node) {
    return decide(node, selection).treatment == Treatment::kKeep;
  };
  if (selection.level() == Level::kSource || std::ranges::any_of(defined_functions(), is_kept)) {
    remove_dead_branches();
    inline_only = find_inline_only_functions();
  }
  const std::unordered_set<cgraph_node*> resolver_code = isolate_resolvers();

  bool any_traced = false;
  for (cgraph_node* node : defined_functions()) {
    auto [mark, treatment, values, said_short] = decide(node, selection);
    if (said_short) set_said_short(node->decl);
    const bool traced = treatment != Treatment::kSkip && !resolver_code.contains(node);
    const bool kept = traced && treatment == Treatment::kKeep;
    const bool as_written = kept || (traced && selection.level() == Level::kSource && !mark.library);
    const auto must_inline = inline_only.find(node);
    prepare_indirect_calls(node, as_written && must_inline == inline_only.end());
    if (selection.has("calls")) mark_chosen_calls(node, selection);
    if (!traced) continue;

    any_traced = true;
    // Merging would report one function as another.
    add_attribute(node->decl, "no_icf");
    if (kept && must_inline != inline_only.end()) {
      list_as_left_inline(mark, must_inline->second);
    } else if (kept && values) {
      mark.signature = keep_with_values(node);
    } else if (kept) {
      keep(node);
    }
    mark.calls = calls_rules(selection);
    set_trace_mark(node->decl, mark);
  }
  return any_traced;
}

}  // namespace calltape::gcc_plugin
