// An index of a function that is not yet in SSA form, for following values back to where they come from.
#pragma once

#include "gcc-plugin/gcc.h"

namespace calltape::gcc_plugin {

// Valid until a statement is removed from the function.
class Body {
 public:
  explicit Body(cgraph_node* node);

  [[nodiscard]] cgraph_node* node() const { return node_; }
  [[nodiscard]] function* fn() const { return DECL_STRUCT_FUNCTION(node_->decl); }

  // The statements that write to all or part of a variable or temporary.
  [[nodiscard]] const std::vector<gimple*>& assignments(tree variable) const;
  [[nodiscard]] const std::vector<gcall*>& calls() const { return calls_; }
  [[nodiscard]] const std::vector<gasm*>& asms() const { return asms_; }
  [[nodiscard]] const std::vector<greturn*>& returns() const { return returns_; }
  [[nodiscard]] const std::vector<tree>& parameters() const { return parameters_; }
  [[nodiscard]] std::optional<unsigned> parameter_index(tree variable) const;

 private:
  void add(gimple* statement);

  cgraph_node* node_;
  std::unordered_map<tree, std::vector<gimple*>> assignments_;
  std::vector<gcall*> calls_;
  std::vector<gasm*> asms_;
  std::vector<greturn*> returns_;
  std::vector<tree> parameters_;
};

// The bodies of a unit, each indexed when it is first asked for.
class Bodies {
 public:
  const Body& of(cgraph_node* node) { return bodies_.try_emplace(node, node).first->second; }

 private:
  std::unordered_map<cgraph_node*, Body> bodies_;
};

// The functions of the unit that have a body.
std::vector<cgraph_node*> defined_functions();

}  // namespace calltape::gcc_plugin
