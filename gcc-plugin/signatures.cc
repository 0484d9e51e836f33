#include "gcc-plugin/signatures.h"

#include "gcc-plugin/trees.h"
#include "instrument/values.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::scalar_layout;
using instrument::ValueLayout;
using ValueKind = ValueLayout::Kind;

ValueLayout layout_of(tree type);

// As the front end's diagnostics spell it.
std::string type_name(tree type) {
  const std::unique_ptr<pretty_printer> printer = clone_diagnostic_printer();
  pp_clear_output_area(printer.get());
  pp_show_color(printer.get()) = false;
  pp_set_prefix(printer.get(), nullptr);
  pp_set_line_maximum_length(printer.get(), 0);
  const std::string format = "%T";  // Not a literal, since only a front end knows it.
  pp_printf(printer.get(), format.c_str(), type);
  std::string text = pp_formatted_text(printer.get());
  // The length of a variable-length array comes out as the number of a temporary, which -g changes.
  for (size_t at = 0; (at = text.find("[<U", at)) != std::string::npos;) {
    text.replace(at, text.find(']', at) - at, "[*");
  }
  return text.substr(0, text.find(" {aka"));
}

uint64_t bits_of(tree type) { return std::max<HOST_WIDE_INT>(int_size_in_bytes(type), 0) * BITS_PER_UNIT; }

bool is_plain_char(tree type) { return TYPE_P(type) && TYPE_MAIN_VARIANT(type) == char_type_node; }

bool is_cxx_class(tree type) { return lang_GNU_CXX() && CLASS_TYPE_P(type); }

ValueLayout integer_layout(tree type) {
  ValueLayout layout =
      scalar_layout(TYPE_UNSIGNED(type) ? ValueKind::kUnsigned : ValueKind::kSigned, bits_of(type));
  if (TREE_CODE(type) != ENUMERAL_TYPE || layout.kind == ValueKind::kOpaque) return layout;
  for (tree item = TYPE_VALUES(TYPE_MAIN_VARIANT(type)); item != NULL_TREE; item = TREE_CHAIN(item)) {
    tree value =
        TREE_CODE(TREE_VALUE(item)) == CONST_DECL ? DECL_INITIAL(TREE_VALUE(item)) : TREE_VALUE(item);
    if (value != NULL_TREE && TREE_CODE(value) == INTEGER_CST) {
      layout.enumerators.push_back({IDENTIFIER_POINTER(TREE_PURPOSE(item)), TREE_INT_CST_LOW(value)});
    }
  }
  return instrument::narrowed(layout, layout.bits);
}

bool is_in_namespace_std(tree type) {
  tree outermost = NULL_TREE;
  for (tree scope = TYPE_CONTEXT(type); scope != NULL_TREE && TREE_CODE(scope) == NAMESPACE_DECL;
       scope = DECL_CONTEXT(scope)) {
    if (declared_name(scope) != "::") outermost = scope;
  }
  return outermost != NULL_TREE && declared_name(outermost) == "std";
}

bool is_template_of_char(tree type) {
  if (CLASSTYPE_TEMPLATE_INFO(type) == NULL_TREE) return false;
  tree arguments = CLASSTYPE_TI_ARGS(type);
  return TREE_VEC_LENGTH(arguments) != 0 && is_plain_char(TREE_VEC_ELT(arguments, 0));
}

void add_member(ValueLayout& record, tree field) {
  tree type = DECL_BIT_FIELD_TYPE(field) != NULL_TREE ? DECL_BIT_FIELD_TYPE(field) : TREE_TYPE(field);
  const bool unnamed = DECL_NAME(field) == NULL_TREE;
  // What is artificial and has a name is the pointer to the virtual table.
  if (unnamed ? !RECORD_OR_UNION_TYPE_P(type) : DECL_ARTIFICIAL(field)) return;
  if (lang_GNU_CXX() && IS_FAKE_BASE_TYPE(type)) type = TYPE_CONTEXT(type);
  if (DECL_SIZE(field) == NULL_TREE || (unnamed && is_cxx_class(type) && CLASSTYPE_EMPTY_P(type))) return;
  ValueLayout layout = instrument::named(layout_of(type), "", type_name(type));
  if (DECL_BIT_FIELD_TYPE(field) != NULL_TREE)
    layout = instrument::narrowed(layout, tree_to_uhwi(DECL_SIZE(field)));
  instrument::add_field(record, std::move(layout), declared_name(field), int_bit_position(field));
}

ValueLayout record_layout(tree type) {
  ValueLayout record = scalar_layout(ValueKind::kOpaque, bits_of(type));
  if (record.bits > instrument::kMostValueBits || int_size_in_bytes(type) < 0 ||
      TYPE_REVERSE_STORAGE_ORDER(type))
    return record;
  // In C++ a pointer to a method is a record, but no class.
  if (lang_GNU_CXX() &&
      (!CLASS_TYPE_P(type) || LAMBDA_TYPE_P(type) || !vec_safe_is_empty(CLASSTYPE_VBASECLASSES(type)))) {
    return record;
  }
  record.kind = ValueKind::kStruct;
  for (tree field = TYPE_FIELDS(type); field != NULL_TREE; field = DECL_CHAIN(field)) {
    if (TREE_CODE(field) == FIELD_DECL) add_member(record, field);
  }
  if (!is_cxx_class(type) || !is_in_namespace_std(type)) return record;
  return instrument::standard_layout(target(), std::move(record), declared_name(TYPE_NAME(type)),
                                     is_template_of_char(type));
}

ValueLayout layout_of(tree type) {
  const uint64_t bits = bits_of(type);
  switch (TYPE_ATOMIC(type) ? ERROR_MARK : TREE_CODE(type)) {
    case BOOLEAN_TYPE:
      return scalar_layout(ValueKind::kBool, bits);
    case INTEGER_TYPE:
    case ENUMERAL_TYPE:
      return is_plain_char(type) ? scalar_layout(ValueKind::kChar, bits) : integer_layout(type);
    case REAL_TYPE:
      return scalar_layout(DECIMAL_FLOAT_TYPE_P(type) ? ValueKind::kOpaque : ValueKind::kFloat, bits);
    case POINTER_TYPE: {
      const bool is_text = is_plain_char(TREE_TYPE(type)) && TYPE_QUALS(TREE_TYPE(type)) == TYPE_QUAL_CONST;
      return scalar_layout(is_text ? ValueKind::kText : ValueKind::kPointer, bits);
    }
    case REFERENCE_TYPE:
      return scalar_layout(ValueKind::kPointer, bits);
    case ARRAY_TYPE:
      return instrument::array_layout(layout_of(TREE_TYPE(type)), bits);
    case RECORD_TYPE:
      return record_layout(TYPE_MAIN_VARIANT(type));
    default:
      return scalar_layout(ValueKind::kOpaque, bits);
  }
}

ValueLayout passed_layout(tree type, std::string_view name) {
  if (TREE_CODE(type) != REFERENCE_TYPE) return instrument::named(layout_of(type), name, type_name(type));
  tree referent = TREE_TYPE(type);
  tree qualified = strip_array_types(referent);
  const bool an_input = (TYPE_READONLY(qualified) || TYPE_REF_IS_RVALUE(type)) && !TYPE_VOLATILE(qualified);
  return instrument::named(instrument::reference_layout(target(), layout_of(referent), an_input), name,
                           type_name(type));
}

struct Parameter {
  tree type;
  std::string_view name;
};

std::vector<Parameter> parameters_of(tree function_decl) {
  std::vector<Parameter> parameters;
  for (tree decl = DECL_ARGUMENTS(function_decl); decl != NULL_TREE; decl = DECL_CHAIN(decl)) {
    tree type = DECL_BY_REFERENCE(decl) ? TREE_TYPE(TREE_TYPE(decl)) : TREE_TYPE(decl);
    parameters.push_back({type, declared_name(decl)});
  }
  if (!parameters.empty()) return parameters;
  for (tree item = TYPE_ARG_TYPES(TREE_TYPE(function_decl));
       item != NULL_TREE && !VOID_TYPE_P(TREE_VALUE(item)); item = TREE_CHAIN(item)) {
    parameters.push_back({TREE_VALUE(item), ""});
  }
  return parameters;
}

}  // namespace

std::vector<unsigned> written_arguments(tree function_decl) {
  std::vector<unsigned> positions;
  const std::vector<Parameter> parameters = parameters_of(function_decl);
  for (unsigned position = 0; position < parameters.size(); ++position) {
    const std::string_view name = parameters[position].name;
    if (name != "__vtt_parm" && name != "__in_chrg") positions.push_back(position);
  }
  return positions;
}

instrument::Signature signature_of(tree function_decl) {
  instrument::Signature signature;
  const std::vector<Parameter> parameters = parameters_of(function_decl);
  for (const unsigned position : written_arguments(function_decl)) {
    auto [type, name] = parameters[position];
    // A lambda has no `this` of its own.
    if (name == "__closure") name = "this";
    // The source writes `int* restrict p` and `const int n` for the function's sake, not the caller's.
    if (POINTER_TYPE_P(type) || !TYPE_ATOMIC(type)) type = build_qualified_type(type, TYPE_UNQUALIFIED);
    signature.arguments.push_back(instrument::as_little_endian(target(), passed_layout(type, name)));
  }
  tree result = TREE_TYPE(TREE_TYPE(function_decl));
  // On ARM, constructors and destructors return `this` behind the source's back.
  if (!VOID_TYPE_P(result) && !DECL_CXX_CONSTRUCTOR_P(function_decl) && !DECL_CXX_DESTRUCTOR_P(function_decl))
    signature.result = instrument::as_little_endian(target(), passed_layout(result, ""));
  signature.variadic = stdarg_p(TREE_TYPE(function_decl));
  return signature;
}

}  // namespace calltape::gcc_plugin
