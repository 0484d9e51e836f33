// Some values must become constants at compile time. Each is followed back to where it comes from: a function
// that receives it as a parameter, or returns it, has to be inlined for that.
#include "gcc-plugin/inline_only.h"

#include "gcc-plugin/body.h"
#include "gcc-plugin/constants.h"
#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

using abi::InlineReason;

// A function that is always emitted on its own must compile that way.
bool may_be_discarded(tree decl) { return !TREE_PUBLIC(decl) || DECL_COMDAT(decl) || DECL_EXTERNAL(decl); }

bool allows_only_constants(tree input) {
  const std::string_view constraint = TREE_STRING_POINTER(TREE_VALUE(TREE_PURPOSE(input)));
  // The letters that stand for an immediate on x86-64, and the modifiers.
  return constraint.find_first_not_of("insEFIJKLMNOGCeZ%,?!*") == std::string_view::npos;
}

// The argument of a processor's builtin that must be an immediate is not on record. The intrinsics that wrap
// them declare it `const` and put it last.
tree immediate_parameter(const Body& body) {
  if (!is_from_system_header(body.node()->decl) || body.parameters().empty()) return NULL_TREE;
  tree last = body.parameters().back();
  return TREE_READONLY(last) && INTEGRAL_TYPE_P(TREE_TYPE(last)) ? last : NULL_TREE;
}

// The first argument from which on a builtin takes only constants.
std::optional<unsigned> first_constant_argument(const gcall* call) {
  if (gimple_call_builtin_p(call, BUILT_IN_PREFETCH) || gimple_call_builtin_p(call, BUILT_IN_OBJECT_SIZE))
    return 1;
  if (gimple_call_builtin_p(call, BUILT_IN_RETURN_ADDRESS) ||
      gimple_call_builtin_p(call, BUILT_IN_FRAME_ADDRESS)) {
    return 0;
  }
  return std::nullopt;
}

bool is_forbidden(tree callee) { return has_attribute(callee, "error") || has_attribute(callee, "warning"); }

// A function that is there to fail the link has no use for arguments.
bool may_be_link_error(const gcall* call) {
  tree callee = gimple_call_fndecl(call);
  return gimple_call_num_args(call) == 0 && DECL_EXTERNAL(callee) && body_of(callee) == nullptr &&
         !fndecl_built_in_p(callee) && !DECL_ARTIFICIAL(callee) && !is_from_system_header(callee);
}

// The branches that decide directly whether a block runs.
class Guards {
 public:
  explicit Guards(function* fn) : fn_(fn) {}

  std::vector<gimple*> of(basic_block block) {
    if (!dependences_) {
      const FunctionScope scope(fn_);
      calculate_dominance_info(CDI_POST_DOMINATORS);
      dependences_ = std::make_unique<control_dependences>();
      free_dominance_info(CDI_POST_DOMINATORS);
    }
    std::vector<gimple*> branches;
    unsigned index = 0;
    bitmap_iterator position;
    const FunctionScope scope(fn_);
    EXECUTE_IF_SET_IN_BITMAP(dependences_->get_edges_dependent_on(block->index), 0, index, position) {
      gimple* last = last_stmt(dependences_->get_edge_src(index));
      if (last != nullptr && (is_a<gcond*>(last) || is_a<gswitch*>(last))) branches.push_back(last);
    }
    return branches;
  }

 private:
  function* fn_;
  std::unique_ptr<control_dependences> dependences_;
};

// Where some values of one function come from.
class Sources {
 public:
  explicit Sources(const Body& body) : body_(body), guards_(body.fn()) {}

  void add_value(tree value) {
    walk_tree(&value, note_variable, this, nullptr);
    follow();
  }

  void add_guards_of(const gimple* statement) {
    for (gimple* branch : guards_.of(gimple_bb(statement))) note_inputs(branch);
    follow();
  }

  std::set<unsigned> parameters;
  std::vector<cgraph_node*> callees;
  bool tests_for_constant = false;

 private:
  static tree note_variable(tree* node, int* /*walk_subtrees*/, void* self) {
    auto& sources = *static_cast<Sources*>(self);
    if (SSA_VAR_P(*node) && sources.seen_.insert(*node).second) sources.pending_.push_back(*node);
    return NULL_TREE;
  }

  void note_inputs(gimple* statement) {
    if (is_a<gasm*>(statement)) return;
    if (auto* call = dyn_cast<gcall*>(statement)) {
      tests_for_constant |= gimple_call_builtin_p(call, BUILT_IN_CONSTANT_P) ||
                            gimple_call_builtin_p(call, BUILT_IN_OBJECT_SIZE);
      if (cgraph_node* callee = body_of(gimple_call_fndecl(call))) callees.push_back(callee);
    }
    for (unsigned i = gimple_has_lhs(statement) ? 1 : 0; i < gimple_num_ops(statement); ++i) {
      walk_tree(gimple_op_ptr(statement, i), note_variable, this, nullptr);
    }
  }

  void follow() {
    while (!pending_.empty()) {
      tree variable = pending_.back();
      pending_.pop_back();
      if (const std::optional<unsigned> index = body_.parameter_index(variable)) parameters.insert(*index);
      const std::vector<gimple*>& assignments = body_.assignments(variable);
      for (gimple* assignment : assignments) {
        note_inputs(assignment);
        if (assignments.size() == 1) continue;
        for (gimple* branch : guards_.of(gimple_bb(assignment))) note_inputs(branch);
      }
    }
  }

  const Body& body_;
  Guards guards_;
  std::unordered_set<tree> seen_;
  std::vector<tree> pending_;
};

class Finder {
 public:
  InlineOnlyFunctions run() && {
    const std::vector<cgraph_node*> nodes = defined_functions();
    for (cgraph_node* node : nodes) {
      if (has_attribute(node->decl, "always_inline")) found_[node] = InlineReason::kAlwaysInline;
    }
    for (cgraph_node* node : nodes) {
      if (opt_for_fn(node->decl, optimize)) scan(bodies_.of(node));
    }
    return std::move(found_);
  }

 private:
  void scan(const Body& body) {
    for (const gasm* assembly : body.asms()) {
      for (unsigned i = 0; i < gimple_asm_ninputs(assembly); ++i) {
        tree input = gimple_asm_input_op(assembly, i);
        if (allows_only_constants(input)) require(body, TREE_VALUE(input), InlineReason::kAsmImmediate);
      }
    }
    for (const gcall* call : body.calls()) {
      if (gimple_call_va_arg_pack_p(call) || gimple_call_builtin_p(call, BUILT_IN_VA_ARG_PACK_LEN)) {
        found_.try_emplace(body.node(), InlineReason::kCallersFrame);
      }
      tree callee = gimple_call_fndecl(call);
      if (callee == NULL_TREE) continue;
      if (fndecl_built_in_p(callee, BUILT_IN_MD)) {
        require(body, immediate_parameter(body), InlineReason::kAsmImmediate);
      } else if (const std::optional<unsigned> first = first_constant_argument(call)) {
        for (unsigned i = *first; i < gimple_call_num_args(call); ++i) {
          require(body, gimple_call_arg(call, i), InlineReason::kAsmImmediate);
        }
      } else if (!is_from_system_header(body.node()->decl)) {
        check_call(body, call);
      }
    }
  }

  // The C library's checks sit where __builtin_constant_p is true, so they are dead without inlining.
  void check_call(const Body& body, const gcall* call) {
    const bool forbidden = is_forbidden(gimple_call_fndecl(call));
    if (!forbidden && !(may_be_link_error(call) && uses_constant_test(body))) return;
    if (!without_inlining_.any_call_of(body.node()).is_live(call)) return;
    Sources sources(body);
    sources.add_guards_of(call);
    if (sources.tests_for_constant) {
      require(body, sources, InlineReason::kConstantTest);
    } else if (forbidden) {
      require(body, sources, InlineReason::kMustNotCall);
    }
  }

  static bool uses_constant_test(const Body& body) {
    return std::ranges::any_of(
        body.calls(), [](const gcall* call) { return gimple_call_builtin_p(call, BUILT_IN_CONSTANT_P); });
  }

  void require(const Body& body, tree value, InlineReason reason) {
    if (value == NULL_TREE || is_gimple_min_invariant(value)) return;
    Sources sources(body);
    sources.add_value(value);
    require(body, sources, reason);
  }

  void require(const Body& body, const Sources& sources, InlineReason reason) {
    for (const unsigned parameter : sources.parameters) require_parameter(body.node(), parameter, reason);
    for (cgraph_node* callee : sources.callees) require_result(callee, reason);
  }

  void require_parameter(cgraph_node* node, unsigned parameter, InlineReason reason) {
    if (!may_be_discarded(node->decl) || !constant_parameters_.emplace(node, parameter).second) return;
    found_.try_emplace(node, reason);
    for (const cgraph_edge* call : node->collect_callers()) {
      if (call->call_stmt != nullptr && parameter < gimple_call_num_args(call->call_stmt)) {
        require(bodies_.of(call->caller), gimple_call_arg(call->call_stmt, parameter), reason);
      }
    }
  }

  // The callee's parameters need no following: its caller's sources already hold all the arguments.
  void require_result(cgraph_node* node, InlineReason reason) {
    if (!constant_results_.insert(node).second) return;
    found_.try_emplace(node, reason);
    const Body& body = bodies_.of(node);
    Sources sources(body);
    for (const greturn* statement : body.returns()) {
      sources.add_value(gimple_return_retval(statement));
      sources.add_guards_of(statement);
    }
    for (cgraph_node* callee : sources.callees) require_result(callee, reason);
  }

  Bodies bodies_;
  ConstantAnalysis without_inlining_{bodies_, ConstantAnalysis::Assume::kNothingIsInlined};
  std::set<std::pair<cgraph_node*, unsigned>> constant_parameters_;
  std::set<cgraph_node*> constant_results_;
  InlineOnlyFunctions found_;
};

}  // namespace

InlineOnlyFunctions find_inline_only_functions() { return Finder().run(); }

}  // namespace calltape::gcc_plugin
