#include "gcc-plugin/pointer_names.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

// Temporaries may be assigned in a cycle.
constexpr int kMostSteps = 64;

// The method as the class that the call goes through knows it.
std::string virtual_method_name(tree reference) {
  tree binfo = TYPE_BINFO(TYPE_MAIN_VARIANT(obj_type_ref_class(reference)));
  tree slot = binfo != NULL_TREE ? BINFO_VIRTUALS(binfo) : NULL_TREE;
  slot = chain_index(static_cast<int>(tree_to_shwi(OBJ_TYPE_REF_TOKEN(reference))), slot);
  if (slot == NULL_TREE) return "";
  tree method = TREE_VALUE(slot);
  tree class_name = TYPE_IDENTIFIER(DECL_CONTEXT(method));
  const std::string owner = class_name != NULL_TREE ? IDENTIFIER_POINTER(class_name) : "";
  return owner + "::" + (DECL_CXX_DESTRUCTOR_P(method) ? "~" + owner : std::string(declared_name(method)));
}

bool is_temporary(tree value) {
  return TREE_CODE(value) == SSA_NAME ||
         (VAR_P(value) && DECL_ARTIFICIAL(value) && DECL_IGNORED_P(value) && !is_global_var(value));
}

// A base class or an anonymous member, which the source does not mention.
bool is_unspelled_field(tree field) { return DECL_NAME(field) == NULL_TREE || DECL_ARTIFICIAL(field); }

// Leaves out what does not say which pointer is meant: casts, `&`, indices and arguments.
struct Spelling {
  std::string text;
  bool through_pointer = false;  // The object is `*text`.

  [[nodiscard]] std::string object() const { return through_pointer && !text.empty() ? "*" + text : text; }

  [[nodiscard]] Spelling member(std::string_view name) const {
    if (text.empty() || text == "this") return {std::string(name)};
    return Spelling{text}.followed_by((through_pointer ? "->" : ".") + std::string(name));
  }

  [[nodiscard]] Spelling followed_by(std::string_view suffix) const {
    const std::string operand = object();
    if (operand.empty()) return {};
    return {(operand.starts_with('*') ? "(" + operand + ")" : operand) + std::string(suffix)};
  }
};

class Speller {
 public:
  explicit Speller(const Body& body) : body_(body) {}

  Spelling spell(tree value) {
    if (++steps_ > kMostSteps) return {};
    if (is_temporary(value)) return spell_temporary(value);
    switch (TREE_CODE(value)) {
      case VAR_DECL:
      case PARM_DECL:
      case FUNCTION_DECL:
        return {std::string(without_suffixes(declared_name(value)))};
      case COMPONENT_REF:
        return spell_member(TREE_OPERAND(value, 0), TREE_OPERAND(value, 1));
      case ARRAY_REF:
        return spell(TREE_OPERAND(value, 0)).followed_by("[]");
      case MEM_REF:
        if (!integer_zerop(TREE_OPERAND(value, 1))) return spell(TREE_OPERAND(value, 0)).followed_by("[]");
        return spell_target(TREE_OPERAND(value, 0));
      case ADDR_EXPR:
      case VIEW_CONVERT_EXPR:
        return spell(TREE_OPERAND(value, 0));
      case OBJ_TYPE_REF:
        return {virtual_method_name(value)};
      default:
        return {};
    }
  }

 private:
  // The one statement that gives a temporary its value.
  [[nodiscard]] gimple* definition(tree value) const {
    if (!is_temporary(value)) return nullptr;
    const std::vector<gimple*>& assignments = body_.assignments(value);
    return assignments.size() == 1 ? assignments[0] : nullptr;
  }

  Spelling spell_temporary(tree temporary) {
    if (gimple* statement = definition(temporary)) return spell_result(statement);
    // A call through a pointer to a member picks between that pointer and an entry of the virtual table.
    for (gimple* statement : body_.assignments(temporary)) {
      if (gimple_assign_single_p(statement) && is_member_pointer(gimple_assign_rhs1(statement))) {
        return spell_result(statement);
      }
    }
    Spelling choices;
    for (gimple* statement : body_.assignments(temporary)) {
      const std::string choice = spell_result(statement).object();
      if (!choice.empty()) choices.text += choices.text.empty() ? choice : " or " + choice;
    }
    return choices;
  }

  [[nodiscard]] bool is_member_pointer(tree value) const {
    if (gimple* statement = definition(value); statement != nullptr && gimple_assign_single_p(statement)) {
      value = gimple_assign_rhs1(statement);
    }
    return TREE_CODE(value) == COMPONENT_REF && declared_name(TREE_OPERAND(value, 1)) == "__pfn";
  }

  Spelling spell_result(gimple* statement) {
    if (const auto* call = dyn_cast<gcall*>(statement)) return spell_call(call);
    if (gimple_assign_single_p(statement) || gimple_assign_cast_p(statement) ||
        (is_gimple_assign(statement) && gimple_assign_rhs_code(statement) == POINTER_PLUS_EXPR)) {
      return spell(gimple_assign_rhs1(statement));
    }
    return {};
  }

  // The operators of containers and smart pointers read like the built-in ones.
  Spelling spell_call(const gcall* call) {
    if (gimple_call_internal_p(call)) return {};
    tree callee = gimple_call_fndecl(call);
    const std::string_view name = callee != NULL_TREE ? declared_name(callee) : "";
    if (gimple_call_num_args(call) != 0) {
      if (name == "operator[]") return spell(gimple_call_arg(call, 0)).followed_by("[]");
      if (name == "operator->") return spell(gimple_call_arg(call, 0));
      if (name == "operator*") return {spell(gimple_call_arg(call, 0)).object(), true};
    }
    if (callee == NULL_TREE) return spell(gimple_call_fn(call)).followed_by("()");
    const bool is_method = TREE_CODE(TREE_TYPE(callee)) == METHOD_TYPE;
    return (is_method ? spell_target(gimple_call_arg(call, 0)) : Spelling()).member(name).followed_by("()");
  }

  Spelling spell_member(tree object, tree field) {
    Spelling owner = spell(object);
    std::string_view name = declared_name(field);
    if (is_unspelled_field(field) || name == "__pfn") return owner;
    // A lambda's closure holds what it captures under the variable's name with a prefix.
    if (owner.text == "__closure" && name.starts_with("__")) return {std::string(name.substr(2))};
    return owner.member(name);
  }

  // What `pointer` points to.
  Spelling spell_target(tree pointer) {
    const gimple* statement = definition(pointer);
    const tree_code code = statement != nullptr && is_gimple_assign(statement)
                               ? gimple_assign_rhs_code(statement)
                               : TREE_CODE(pointer);
    if (code == POINTER_PLUS_EXPR) return spell(pointer).followed_by("[]");
    if (code == ADDR_EXPR || TREE_CODE(TREE_TYPE(pointer)) == REFERENCE_TYPE) return spell(pointer);
    return {spell(pointer).object(), true};
  }

  const Body& body_;
  int steps_ = 0;
};

}  // namespace

std::string spell_pointer(const Body& body, const gcall* call) {
  return Speller(body).spell(gimple_call_fn(call)).object();
}

}  // namespace calltape::gcc_plugin
