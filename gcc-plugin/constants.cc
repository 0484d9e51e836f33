#include "gcc-plugin/constants.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

// Bounds on the effort. Beyond them a value is unknown.
constexpr size_t kMostConstants = 16;
constexpr unsigned kDeepestQuestion = 48;
constexpr int kLargestCalleeBlocks = 32;

// The union of several Constants.
class Union {
 public:
  void add(const Constants& constants) {
    unknown_ |= constants.empty();
    for (tree constant : constants) add(constant);
  }

  void add(tree constant) {
    if (constant == NULL_TREE || TREE_CODE(constant) != INTEGER_CST || TREE_OVERFLOW(constant)) {
      unknown_ = true;
    } else if (std::ranges::find(constants_, constant) == constants_.end()) {
      constants_.push_back(constant);
    }
  }

  [[nodiscard]] bool is_unknown() const { return unknown_ || constants_.size() > kMostConstants; }
  [[nodiscard]] Constants get() const { return is_unknown() ? Constants() : constants_; }

 private:
  Constants constants_;
  bool unknown_ = false;
};

// Whether one operand decides the result alone, as in `false && x`.
bool decides_alone(tree_code code, tree type, const Constants& operand) {
  if (operand.size() != 1) return false;
  if (code == BIT_AND_EXPR) return integer_zerop(operand[0]);
  return code == BIT_IOR_EXPR && TREE_CODE(type) == BOOLEAN_TYPE && integer_onep(operand[0]);
}

Constants combine(tree_code code, tree type, const Constants& left, const Constants& right) {
  if (decides_alone(code, type, left)) return left;
  if (decides_alone(code, type, right)) return right;
  Union results;
  for (tree first : left) {
    for (tree second : right) results.add(fold_binary(code, type, first, second));
  }
  return results.get();
}

edge edge_for_case(function* fn, gswitch* choice, tree constant) {
  for (unsigned i = 1; i < gimple_switch_num_labels(choice); ++i) {
    tree label = gimple_switch_label(choice, i);
    tree highest = CASE_HIGH(label) != NULL_TREE ? CASE_HIGH(label) : CASE_LOW(label);
    if (tree_int_cst_le(CASE_LOW(label), constant) && tree_int_cst_le(constant, highest)) {
      return gimple_switch_edge(fn, choice, i);
    }
  }
  return gimple_switch_default_edge(fn, choice);
}

// Tries one constant at a time where that takes few tries, so that `size & (size - 1)` sees the same `size`.
std::vector<Arguments> combinations(const Arguments& arguments) {
  std::vector<Arguments> all = {arguments};
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size() < 2 || all.size() * arguments[i].size() > kMostConstants) continue;
    for (Arguments& combination : std::exchange(all, {})) {
      for (tree constant : arguments[i]) {
        combination[i] = {constant};
        all.push_back(combination);
      }
    }
  }
  return all;
}

// Old-style C lets a call disagree with the definition.
bool call_fits(const gcall* call, const Body& callee) {
  const std::vector<tree>& parameters = callee.parameters();
  if (gimple_call_num_args(call) < parameters.size()) return false;
  for (unsigned i = 0; i < parameters.size(); ++i) {
    if (!types_compatible_p(TREE_TYPE(gimple_call_arg(call, i)), TREE_TYPE(parameters[i]))) return false;
  }
  return types_compatible_p(gimple_call_return_type(call), TREE_TYPE(TREE_TYPE(callee.node()->decl)));
}

// Whether the optimiser could have inlined this body, and no other can take its place.
bool is_transparent(tree decl) {
  if (has_attribute(decl, "noinline") || has_attribute(decl, "target_clones")) return false;
  return DECL_DECLARED_INLINE_P(decl) || decl_binds_to_current_def_p(decl);
}

bool all_calls_are_visible(cgraph_node* node) {
  tree decl = node->decl;
  return !TREE_PUBLIC(decl) && !node->force_output && node->ref_list.first_referring() == nullptr &&
         !DECL_VIRTUAL_P(decl) && !DECL_STATIC_CONSTRUCTOR(decl) && !DECL_STATIC_DESTRUCTOR(decl) &&
         !DECL_FUNCTION_VERSIONED(decl) && is_transparent(decl);
}

}  // namespace

Activation::Activation(ConstantAnalysis& analysis, const Body& body, std::optional<Arguments> arguments)
    : analysis_(analysis),
      body_(body),
      arguments_(std::move(arguments)),
      live_(last_basic_block_for_fn(body.fn()), true) {}

// Starts with every block live, so that each step, and any answer given on the way, is true.
void Activation::solve() {
  for (bool shrank = true; shrank;) {
    std::vector<bool> reached(live_.size());
    reached[ENTRY_BLOCK] = true;
    std::vector<basic_block> pending = {ENTRY_BLOCK_PTR_FOR_FN(body_.fn())};
    dead_edges_.clear();
    variables_.clear();
    while (!pending.empty()) {
      basic_block block = pending.back();
      pending.pop_back();
      const std::vector<edge> possible = possible_edges(block);
      for (edge exit : block->succs) {
        const int next = exit->dest->index;
        if (!possible.empty() && std::ranges::find(possible, exit) == possible.end()) {
          dead_edges_.push_back(exit);
        } else if (live_[next] && !reached[next]) {
          reached[next] = true;
          pending.push_back(exit->dest);
        }
      }
    }
    shrank = !dead_edges_.empty() && reached != live_;
    live_ = std::move(reached);
  }
}

// Empty if any edge may be taken.
std::vector<edge> Activation::possible_edges(basic_block block) {
  std::vector<edge> edges;
  gimple* last = last_stmt(block);
  if (auto* test = safe_dyn_cast<gcond*>(last)) {
    edge if_true = nullptr;
    edge if_false = nullptr;
    extract_true_false_edges_from_block(block, &if_true, &if_false);
    for (tree outcome : combine(gimple_cond_code(test), boolean_type_node, value(gimple_cond_lhs(test)),
                                value(gimple_cond_rhs(test)))) {
      edges.push_back(integer_zerop(outcome) ? if_false : if_true);
    }
  } else if (auto* choice = safe_dyn_cast<gswitch*>(last)) {
    for (tree constant : value(gimple_switch_index(choice))) {
      edges.push_back(edge_for_case(body_.fn(), choice, constant));
    }
  }
  return edges;
}

Constants Activation::value(tree expression) {
  if (expression == NULL_TREE) return {};
  if (TREE_CODE(expression) == INTEGER_CST) return {expression};
  tree type = TREE_TYPE(expression);
  if (!is_gimple_reg(expression) || !(INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type))) return {};
  if (analysis_.depth_ == kDeepestQuestion) return {};

  // The empty entry answers for a variable that depends on itself.
  if (const auto [known, is_new] = variables_.try_emplace(expression); !is_new) return known->second;
  ++analysis_.depth_;
  Constants constants = variable_value(expression);
  --analysis_.depth_;
  return variables_[expression] = std::move(constants);
}

// Whatever is assigned anywhere in the function, in any order.
Constants Activation::variable_value(tree variable) {
  Union all;
  if (const std::optional<unsigned> index = body_.parameter_index(variable)) {
    all.add(arguments_ ? (*arguments_)[*index] : analysis_.passed_to(body_.node(), *index));
  }
  for (gimple* assignment : body_.assignments(variable)) {
    if (all.is_unknown() || !is_live(assignment)) continue;
    all.add(gimple_get_lhs(assignment) == variable ? assigned_value(assignment) : Constants());
  }
  return all.get();
}

Constants Activation::assigned_value(gimple* statement) {
  if (auto* call = dyn_cast<gcall*>(statement)) return call_value(call);
  const tree_code code = gimple_assign_rhs_code(statement);
  tree type = TREE_TYPE(gimple_assign_lhs(statement));
  const Constants first = value(gimple_assign_rhs1(statement));
  Union results;
  switch (get_gimple_rhs_class(code)) {
    case GIMPLE_SINGLE_RHS:
      for (tree constant : first) results.add(fold_convert(type, constant));
      break;
    case GIMPLE_UNARY_RHS:
      for (tree constant : first) results.add(fold_unary(code, type, constant));
      break;
    case GIMPLE_BINARY_RHS:
      return combine(code, type, first, value(gimple_assign_rhs2(statement)));
    default:
      break;
  }
  return results.get();
}

Constants Activation::call_value(gcall* call) {
  if (gimple_call_builtin_p(call, BUILT_IN_EXPECT)) return value(gimple_call_arg(call, 0));
  if (gimple_call_builtin_p(call, BUILT_IN_CONSTANT_P) &&
      analysis_.assume_ == ConstantAnalysis::Assume::kNothingIsInlined) {
    return {integer_zero_node};
  }
  tree decl = gimple_call_fndecl(call);
  cgraph_node* callee = body_of(decl);
  if (callee == nullptr || !is_transparent(decl) || !is_transparent(callee->decl) ||
      n_basic_blocks_for_fn(DECL_STRUCT_FUNCTION(callee->decl)) > kLargestCalleeBlocks) {
    return {};
  }
  const Body& callee_body = analysis_.bodies_.of(callee);
  if (!call_fits(call, callee_body)) return {};
  Union results;
  for (const Arguments& arguments : combinations(arguments_of(call, callee_body))) {
    if (!results.is_unknown()) results.add(analysis_.returned_by(callee, arguments));
  }
  return results.get();
}

Arguments Activation::arguments_of(const gcall* call, const Body& callee) {
  Arguments arguments(callee.parameters().size());
  for (unsigned i = 0; i < arguments.size(); ++i) arguments[i] = value(gimple_call_arg(call, i));
  return arguments;
}

bool Activation::may_take(edge exit) const {
  return live_[exit->src->index] && std::ranges::find(dead_edges_, exit) == dead_edges_.end();
}

Constants Activation::result() {
  Union all;
  for (greturn* statement : body_.returns()) {
    if (is_live(statement)) all.add(value(gimple_return_retval(statement)));
  }
  return all.get();
}

Activation& ConstantAnalysis::any_call_of(cgraph_node* node) {
  const auto [entry, is_new] = activations_.try_emplace(node, *this, bodies_.of(node), std::nullopt);
  Activation& activation = entry->second;
  if (is_new) activation.solve();
  return activation;
}

std::vector<edge> ConstantAnalysis::dead_edges(cgraph_node* node) {
  const std::optional<std::set<Arguments>> calls = calls_of(node);
  if (!calls || calls->size() > kMostConstants) return any_call_of(node).dead_edges();

  std::vector<Activation> activations;
  for (const Arguments& arguments : *calls)
    activations.emplace_back(*this, bodies_.of(node), arguments).solve();
  std::vector<edge> dead;
  for (const Activation& activation : activations) {
    for (edge exit : activation.dead_edges()) {
      const auto takes_it = [exit](const Activation& other) { return other.may_take(exit); };
      if (std::ranges::none_of(activations, takes_it) && std::ranges::find(dead, exit) == dead.end()) {
        dead.push_back(exit);
      }
    }
  }
  return dead;
}

// The arguments of every call that may run, if all calls are known.
std::optional<std::set<Arguments>> ConstantAnalysis::calls_of(cgraph_node* node) {
  if (assume_ == Assume::kNothingIsInlined || !all_calls_are_visible(node)) return std::nullopt;
  const Body& body = bodies_.of(node);
  std::set<Arguments> calls;
  for (const cgraph_edge* call = node->callers; call != nullptr; call = call->next_caller) {
    if (call->call_stmt == nullptr || !call_fits(call->call_stmt, body)) return std::nullopt;
    Activation& caller = any_call_of(call->caller);
    if (!caller.is_live(call->call_stmt)) continue;
    for (Arguments& arguments : combinations(caller.arguments_of(call->call_stmt, body))) {
      calls.insert(std::move(arguments));
    }
  }
  return calls;
}

Constants ConstantAnalysis::passed_to(cgraph_node* node, unsigned parameter) {
  if (assume_ == Assume::kNothingIsInlined || !all_calls_are_visible(node)) return {};
  Union all;
  for (cgraph_edge* call = node->callers; call != nullptr && !all.is_unknown(); call = call->next_caller) {
    if (call->call_stmt == nullptr || !call_fits(call->call_stmt, bodies_.of(node))) return {};
    Activation& caller = any_call_of(call->caller);
    if (caller.is_live(call->call_stmt)) all.add(caller.value(gimple_call_arg(call->call_stmt, parameter)));
  }
  return all.get();
}

Constants ConstantAnalysis::returned_by(cgraph_node* node, const Arguments& arguments) {
  if (open_calls_.contains(node)) return {};
  const auto [entry, is_new] = results_.try_emplace({node, arguments});
  if (is_new) {
    open_calls_.insert(node);
    Activation call(*this, bodies_.of(node), arguments);
    call.solve();
    entry->second = call.result();
    open_calls_.erase(node);
  }
  return entry->second;
}

}  // namespace calltape::gcc_plugin
