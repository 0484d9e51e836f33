#include "gcc-plugin/marks.h"

#include "gcc-plugin/trees.h"

#include <plugin.h>

namespace calltape::gcc_plugin {
namespace {

// The space keeps these apart from every attribute that a program can write.
constexpr const char* kTraceAttribute = "calltape traced";
constexpr const char* kShortAttribute = "calltape short";
constexpr const char* kPointerAttribute = "calltape pointer";
constexpr const char* kCalleeAttribute = "calltape callee";

constexpr const char* kRuleAttribute = "calltape";

tree build_arguments(std::initializer_list<tree> values) {
  tree arguments = NULL_TREE;
  for (tree value : values) arguments = tree_cons(NULL_TREE, value, arguments);
  return nreverse(arguments);
}

// Takes the first value off an attribute's arguments.
tree next(tree& arguments) { return TREE_VALUE(std::exchange(arguments, TREE_CHAIN(arguments))); }

// A statement has no attributes, but each call has a function type of its own, which can have them.
void add_call_attribute(gcall* call, const char* name, tree arguments) {
  tree type = build_variant_type_copy(gimple_call_fntype(call));
  TYPE_ATTRIBUTES(type) = tree_cons(get_identifier(name), arguments, TYPE_ATTRIBUTES(type));
  gimple_call_set_fntype(call, type);
}

tree call_attribute_arguments(const gcall* call, const char* name) {
  tree attribute = lookup_attribute(name, TYPE_ATTRIBUTES(gimple_call_fntype(call)));
  return attribute != NULL_TREE ? TREE_VALUE(attribute) : NULL_TREE;
}

tree check_rule_attribute(tree* subject, tree /*name*/, tree arguments, int /*flags*/, bool* refused) {
  if (TREE_CODE(*subject) != FUNCTION_DECL || TREE_CODE(TREE_VALUE(arguments)) != STRING_CST) {
    error("calltape: the macros of %s apply only to functions", "<calltape/attributes.h>");
    *refused = true;
  }
  return NULL_TREE;
}

}  // namespace

void set_trace_mark(tree decl, const TraceMark& mark) {
  add_attribute(
      decl, kTraceAttribute,
      build_arguments({build_text(mark.name), build_text(mark.location.file), size_int(mark.location.line),
                       size_int(mark.library), size_int(mark.deleting_destructor), build_text(mark.signature),
                       build_text(mark.calls), size_int(mark.list_flags)}));
}

std::optional<TraceMark> trace_mark(tree decl) {
  tree attribute = lookup_attribute(kTraceAttribute, DECL_ATTRIBUTES(decl));
  if (attribute == NULL_TREE) return std::nullopt;
  tree arguments = TREE_VALUE(attribute);
  TraceMark mark;
  mark.name = TREE_STRING_POINTER(next(arguments));
  mark.location.file = TREE_STRING_POINTER(next(arguments));
  mark.location.line = tree_to_uhwi(next(arguments));
  mark.library = !integer_zerop(next(arguments));
  mark.deleting_destructor = !integer_zerop(next(arguments));
  mark.signature = TREE_STRING_POINTER(next(arguments));
  mark.calls = TREE_STRING_POINTER(next(arguments));
  mark.list_flags = tree_to_uhwi(next(arguments));
  return mark;
}

bool is_traced(tree decl) { return has_attribute(decl, kTraceAttribute); }

void set_said_short(tree decl) { add_attribute(decl, kShortAttribute); }

bool is_said_short(tree decl) { return has_attribute(decl, kShortAttribute); }

void set_pointer_name(gcall* call, std::string_view name) {
  add_call_attribute(call, kPointerAttribute, build_arguments({build_text(name)}));
}

std::string_view pointer_name(const gcall* call) {
  tree arguments = call_attribute_arguments(call, kPointerAttribute);
  return arguments != NULL_TREE ? TREE_STRING_POINTER(next(arguments)) : "";
}

void set_callee_mark(gcall* call, const CalleeMark& mark) {
  add_call_attribute(call, kCalleeAttribute,
                     build_arguments({build_text(symbol_name(gimple_call_fndecl(call))),
                                      size_int(mark.stays_tail_call), build_text(mark.signature)}));
}

std::optional<CalleeMark> callee_mark(const gcall* call) {
  tree arguments = call_attribute_arguments(call, kCalleeAttribute);
  if (arguments == NULL_TREE ||
      TREE_STRING_POINTER(next(arguments)) != symbol_name(gimple_call_fndecl(call))) {
    return std::nullopt;
  }
  return CalleeMark{!integer_zerop(next(arguments)), TREE_STRING_POINTER(next(arguments))};
}

void register_rule_attribute() {
  static constexpr attribute_spec kSpecification = {.name = kRuleAttribute,
                                                    .min_length = 1,
                                                    .max_length = 1,
                                                    .decl_required = true,
                                                    .type_required = false,
                                                    .function_type_required = false,
                                                    .affects_type_identity = false,
                                                    .handler = check_rule_attribute,
                                                    .exclude = nullptr};
  register_attribute(&kSpecification);
}

instrument::FunctionFacts function_facts(tree decl, std::string_view name, std::string_view file) {
  instrument::FunctionFacts facts{name, file};
  facts.library = is_from_system_header(decl) || DECL_IS_UNDECLARED_BUILTIN(decl);
  // The variants of a constructor are copied from its first declaration.
  for (tree rule = DECL_ATTRIBUTES(DECL_ORIGIN(decl));
       (rule = lookup_attribute(kRuleAttribute, rule)) != NULL_TREE; rule = TREE_CHAIN(rule)) {
    facts.attributes.emplace_back(TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(rule))));
  }
  return facts;
}

}  // namespace calltape::gcc_plugin
