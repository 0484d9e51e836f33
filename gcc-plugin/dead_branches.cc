#include "gcc-plugin/dead_branches.h"

#include "gcc-plugin/body.h"
#include "gcc-plugin/constants.h"
#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

// The functions that use, themselves or through others that may be discarded, a symbol that the program may
// never define.
std::unordered_set<symtab_node*> find_users_of_undefined_symbols() {
  std::vector<symtab_node*> pending;
  symtab_node* symbol = nullptr;
  FOR_EACH_SYMBOL(symbol) {
    if (!symbol->definition && !DECL_ARTIFICIAL(symbol->decl) && !is_from_system_header(symbol->decl) &&
        !DECL_IS_UNDECLARED_BUILTIN(symbol->decl)) {
      pending.push_back(symbol);
    }
  }
  std::unordered_set<symtab_node*> users;
  const auto add = [&](symtab_node* user) {
    if (users.insert(user).second && (!TREE_PUBLIC(user->decl) || DECL_COMDAT(user->decl))) {
      pending.push_back(user);
    }
  };
  while (!pending.empty()) {
    symbol = pending.back();
    pending.pop_back();
    ipa_ref* reference = nullptr;
    for (unsigned i = 0; symbol->iterate_referring(i, reference) != nullptr; ++i) add(reference->referring);
    if (const auto* callee = dyn_cast<cgraph_node*>(symbol)) {
      for (cgraph_edge* call = callee->callers; call != nullptr; call = call->next_caller) add(call->caller);
    }
  }
  return users;
}

void cut(edge dead) {
  if (auto* test = dyn_cast<gcond*>(last_stmt(dead->src))) {
    (dead->flags & EDGE_TRUE_VALUE) != 0 ? gimple_cond_make_false(test) : gimple_cond_make_true(test);
    return;
  }
  basic_block dead_end = split_edge(dead);
  gimple_stmt_iterator end = gsi_last_bb(dead_end);
  gcall* unreachable = gimple_build_call(builtin_decl_implicit(BUILT_IN_UNREACHABLE), 0);
  gimple_call_set_ctrl_altering(unreachable, true);
  gsi_insert_after(&end, unreachable, GSI_NEW_STMT);
  remove_edge(single_succ_edge(dead_end));
}

}  // namespace

void remove_dead_branches() {
  const std::unordered_set<symtab_node*> users = find_users_of_undefined_symbols();
  std::vector<std::pair<function*, std::vector<edge>>> cuts;
  Bodies bodies;
  ConstantAnalysis analysis(bodies, ConstantAnalysis::Assume::kAnything);
  for (cgraph_node* node : defined_functions()) {
    if (!users.contains(node) || !opt_for_fn(node->decl, optimize) || is_from_system_header(node->decl))
      continue;
    std::vector<edge> dead = analysis.dead_edges(node);
    if (!dead.empty()) cuts.emplace_back(DECL_STRUCT_FUNCTION(node->decl), std::move(dead));
  }

  for (const auto& [fn, dead_edges] : cuts) {
    const FunctionScope scope(fn);
    for (edge dead : dead_edges) cut(dead);
    loops_state_set(LOOPS_NEED_FIXUP);
    cleanup_tree_cfg();
    free_dominance_info(CDI_DOMINATORS);
    cgraph_edge::rebuild_edges();
  }
}

}  // namespace calltape::gcc_plugin
