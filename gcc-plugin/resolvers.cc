#include "gcc-plugin/resolvers.h"

#include "gcc-plugin/body.h"
#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

class Isolator {
 public:
  std::unordered_set<cgraph_node*> run() && {
    cgraph_node* node = nullptr;
    FOR_EACH_DEFINED_FUNCTION(node) {
      if (node->ifunc_resolver) add(node->ultimate_alias_target());
    }
    while (!pending_.empty()) {
      node = pending_.back();
      pending_.pop_back();
      if (body_of(node->decl) != nullptr) redirect_calls(node);
    }
    return std::move(isolated_);
  }

 private:
  void add(cgraph_node* node) {
    if (isolated_.insert(node).second) pending_.push_back(node);
  }

  // The function itself if it is there already, may be replaced at link time, or cannot be copied.
  cgraph_node* private_version(cgraph_node* original) {
    tree decl = original->decl;
    if (isolated_.contains(original) || (DECL_WEAK(decl) && !DECL_COMDAT(decl))) return original;
    cgraph_node*& copy = copies_[original];
    if (copy == nullptr) {
      copy = original->create_version_clone_with_body(vNULL, nullptr, nullptr, nullptr, nullptr, "resolving");
    }
    return copy != nullptr ? copy : original;
  }

  void redirect_calls(cgraph_node* caller) {
    const Body body(caller);
    for (gcall* call : body.calls()) {
      cgraph_node* callee = body_of(gimple_call_fndecl(call));
      if (callee == nullptr || DECL_EXTERNAL(callee->decl)) continue;
      cgraph_node* version = private_version(callee);
      if (version != callee) gimple_call_set_fndecl(call, version->decl);
      add(version);
    }
    const FunctionScope scope(body.fn());
    cgraph_edge::rebuild_edges();
  }

  std::unordered_set<cgraph_node*> isolated_;
  std::unordered_map<cgraph_node*, cgraph_node*> copies_;
  std::vector<cgraph_node*> pending_;
};

}  // namespace

std::unordered_set<cgraph_node*> isolate_resolvers() { return Isolator().run(); }

}  // namespace calltape::gcc_plugin
