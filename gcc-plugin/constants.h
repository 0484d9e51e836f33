// Works out which branches are never taken because of constants that cross function boundaries, as the
// optimiser would after inlining.
#pragma once

#include "gcc-plugin/body.h"
#include "gcc-plugin/gcc.h"

namespace calltape::gcc_plugin {

// All the integers that an expression can yield. Empty means that it may yield anything.
using Constants = std::vector<tree>;
using Arguments = std::vector<Constants>;

class ConstantAnalysis;

// One function with what is known about its arguments. What it calls dead is dead; it may miss some.
class Activation {
 public:
  // With no `arguments`, they are those that the unit's calls pass.
  Activation(ConstantAnalysis& analysis, const Body& body, std::optional<Arguments> arguments);

  void solve();

  [[nodiscard]] bool is_live(const gimple* statement) const { return live_[gimple_bb(statement)->index]; }
  [[nodiscard]] const std::vector<edge>& dead_edges() const { return dead_edges_; }
  Constants value(tree expression);
  Constants result();
  Arguments arguments_of(const gcall* call, const Body& callee);
  [[nodiscard]] bool may_take(edge exit) const;

 private:
  Constants variable_value(tree variable);
  Constants assigned_value(gimple* statement);
  Constants call_value(gcall* call);
  std::vector<edge> possible_edges(basic_block block);

  ConstantAnalysis& analysis_;
  const Body& body_;
  std::optional<Arguments> arguments_;
  std::vector<bool> live_;
  std::vector<edge> dead_edges_;
  std::unordered_map<tree, Constants> variables_;
};

class ConstantAnalysis {
 public:
  enum class Assume : uint8_t {
    kAnything,
    kNothingIsInlined  // Parameters are unknown, and __builtin_constant_p is false.
  };

  ConstantAnalysis(Bodies& bodies, Assume assume) : bodies_(bodies), assume_(assume) {}

  // Holds for every call of the function.
  Activation& any_call_of(cgraph_node* node);

  // The edges that no call of the function takes. Looks at each call on its own, so it finds more.
  std::vector<edge> dead_edges(cgraph_node* node);

 private:
  friend class Activation;

  std::optional<std::set<Arguments>> calls_of(cgraph_node* node);
  Constants passed_to(cgraph_node* node, unsigned parameter);
  Constants returned_by(cgraph_node* node, const Arguments& arguments);

  Bodies& bodies_;
  Assume assume_;
  std::unordered_map<cgraph_node*, Activation> activations_;
  std::map<std::pair<cgraph_node*, Arguments>, Constants> results_;
  std::unordered_set<cgraph_node*> open_calls_;  // Recursion is not followed.
  unsigned depth_ = 0;                           // Of nested questions about variables.
};

}  // namespace calltape::gcc_plugin
