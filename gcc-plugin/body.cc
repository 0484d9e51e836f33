#include "gcc-plugin/body.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {

Body::Body(cgraph_node* node) : node_(node) {
  for (tree parameter = DECL_ARGUMENTS(node->decl); parameter != NULL_TREE;
       parameter = DECL_CHAIN(parameter)) {
    parameters_.push_back(parameter);
  }
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, fn()) {
    for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) add(gsi_stmt(at));
  }
}

void Body::add(gimple* statement) {
  if (auto* call = dyn_cast<gcall*>(statement)) calls_.push_back(call);
  if (auto* result = dyn_cast<greturn*>(statement)) returns_.push_back(result);
  if (auto* assembly = dyn_cast<gasm*>(statement)) {
    asms_.push_back(assembly);
    for (unsigned i = 0; i < gimple_asm_noutputs(assembly); ++i) {
      assignments_[get_base_address(TREE_VALUE(gimple_asm_output_op(assembly, i)))].push_back(statement);
    }
  }
  tree target = gimple_get_lhs(statement);
  if (target != NULL_TREE && !gimple_clobber_p(statement)) {
    assignments_[get_base_address(target)].push_back(statement);
  }
}

const std::vector<gimple*>& Body::assignments(tree variable) const {
  static const std::vector<gimple*> none;
  const auto found = assignments_.find(variable);
  return found != assignments_.end() ? found->second : none;
}

std::optional<unsigned> Body::parameter_index(tree variable) const {
  const auto found = std::ranges::find(parameters_, variable);
  if (found == parameters_.end()) return std::nullopt;
  return found - parameters_.begin();
}

std::vector<cgraph_node*> defined_functions() {
  std::vector<cgraph_node*> nodes;
  cgraph_node* node = nullptr;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY(node) {
    if (body_of(node->decl) == node) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace calltape::gcc_plugin
