#include "gcc-plugin/marks.h"

#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

// The space keeps these apart from every attribute that a program can write.
constexpr const char* kTraceAttribute = "calltape traced";
constexpr const char* kPointerAttribute = "calltape pointer";

// Takes the first value off an attribute's arguments.
tree next(tree& arguments) { return TREE_VALUE(std::exchange(arguments, TREE_CHAIN(arguments))); }

}  // namespace

void set_trace_mark(tree decl, const TraceMark& mark) {
  tree arguments = NULL_TREE;
  for (tree value : {build_text(mark.name), build_text(mark.location.file), size_int(mark.location.line),
                     size_int(mark.library), size_int(mark.deleting_destructor)}) {
    arguments = tree_cons(NULL_TREE, value, arguments);
  }
  add_attribute(decl, kTraceAttribute, nreverse(arguments));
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
  return mark;
}

bool is_traced(tree decl) { return has_attribute(decl, kTraceAttribute); }

// A statement has no attributes, but each call has a function type of its own, which can have them.
void set_pointer_name(gcall* call, std::string_view name) {
  tree type = build_variant_type_copy(gimple_call_fntype(call));
  TYPE_ATTRIBUTES(type) = tree_cons(get_identifier(kPointerAttribute),
                                    build_tree_list(NULL_TREE, build_text(name)), TYPE_ATTRIBUTES(type));
  gimple_call_set_fntype(call, type);
}

std::string_view pointer_name(const gcall* call) {
  tree attribute = lookup_attribute(kPointerAttribute, TYPE_ATTRIBUTES(gimple_call_fntype(call)));
  return attribute != NULL_TREE ? TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(attribute))) : "";
}

}  // namespace calltape::gcc_plugin
