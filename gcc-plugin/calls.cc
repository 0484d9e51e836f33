#include "gcc-plugin/calls.h"

#include "gcc-plugin/marks.h"
#include "gcc-plugin/trees.h"

namespace calltape::gcc_plugin {
namespace {

using instrument::LibraryCost;
using instrument::Operation;
using Kind = Operation::Kind;

// Both by DECL_UID.
std::unordered_map<unsigned, instrument::ShortBody> short_bodies;
std::unordered_set<unsigned> never_end_silently;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

// Errs towards true. Other processors do not push arguments: the frame has room for them.
bool may_push_arguments(const gcall* call) {
  if (target().convention() != instrument::Convention::kX86) return false;
  constexpr int kIntegerRegisters = 6;
  constexpr int kVectorRegisters = 8;
  if (lookup_attribute("ms_abi", TYPE_ATTRIBUTES(gimple_call_fntype(call))) != NULL_TREE) return true;
  int integers = AGGREGATE_TYPE_P(gimple_call_return_type(call)) ? 1 : 0;
  int vectors = 0;
  for (unsigned i = 0; i < gimple_call_num_args(call); ++i) {
    tree type = TREE_TYPE(gimple_call_arg(call, i));
    const HOST_WIDE_INT bytes = int_size_in_bytes(type);
    const int words = static_cast<int>(CEIL(bytes, UNITS_PER_WORD));
    if (bytes < 0 || bytes > 2 * UNITS_PER_WORD || TYPE_ALIGN_UNIT(type) > UNITS_PER_WORD) return true;
    if (!FLOAT_TYPE_P(type)) integers += words;
    if (!INTEGRAL_TYPE_P(type) && !POINTER_TYPE_P(type)) vectors += words;
  }
  return integers > kIntegerRegisters || vectors > kVectorRegisters;
}

CallDescription with_operation(const gcall* call, Kind kind, std::string_view name) {
  CallDescription description;
  description.size += gimple_call_num_args(call);
  description.operation = {.kind = kind,
                           .name = std::string(name),
                           .location = source_location(gimple_location(call)),
                           .tail = gimple_call_tail_p(call),
                           .no_return = gimple_call_noreturn_p(call),
                           .stack_arguments = may_push_arguments(call)};
  return description;
}

CallDescription describe_library_call(const gcall* call, std::string_view name, const LibraryCost& cost) {
  tree length = NULL_TREE;
  if (cost.length == LibraryCost::kResult) {
    length = gimple_call_lhs(call);
  } else if (cost.length >= 0 && static_cast<unsigned>(cost.length) < gimple_call_num_args(call)) {
    length = gimple_call_arg(call, cost.length);
  }
  CallDescription description;
  if (length != NULL_TREE && TREE_CODE(length) == SSA_NAME && INTEGRAL_TYPE_P(TREE_TYPE(length))) {
    description = with_operation(call, Kind::kBulk, name);
    description.length = length;
  }
  description.size = cost.size;
  if (length != NULL_TREE && tree_fits_uhwi_p(length)) description.size += size_of_bulk(tree_to_uhwi(length));
  return description;
}

// Whether the callee becomes a few instructions, or belongs to another kind of instrumentation.
bool takes_little_time(const gcall* call, tree callee, std::string_view name) {
  if (starts_with_any(name, {"__asan_", "__hwasan_", "__tsan_", "__ubsan_", "__sanitizer_", "__gcov_",
                             "__cyg_profile_"})) {
    return true;
  }
  const bool is_const = (gimple_call_flags(call) & (ECF_CONST | ECF_NORETURN)) == ECF_CONST;
  if (!fndecl_built_in_p(callee)) return is_const && is_from_system_header(callee);
  // A builtin that can become a call has the name of a library function.
  return is_const || starts_with_any(name, {"__builtin_", "__sync_", "__atomic_"}) ||
         is_inexpensive_builtin(callee);
}

std::string_view library_name(tree callee) {
  if (fndecl_built_in_p(callee, BUILT_IN_MEMCMP_EQ)) return "memcmp";
  if (fndecl_built_in_p(callee, BUILT_IN_STRNCMP_EQ)) return "strncmp";
  // A weak reference is a local name for a function that is defined elsewhere.
  tree alias = lookup_attribute("alias", DECL_ATTRIBUTES(callee));
  if (alias != NULL_TREE && has_attribute(callee, "weakref")) {
    return TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(alias)));
  }
  return symbol_name(callee);
}

// With LTO, the definition may be in another partition.
bool is_defined(cgraph_node* node) {
  return node->in_other_partition || (node->definition && !DECL_EXTERNAL(node->decl));
}

// Copies of a COMDAT function are taken to be built alike.
bool cannot_be_replaced(cgraph_node* node) {
  tree decl = node->decl;
  if (node->ifunc_resolver || has_attribute(decl, "ifunc")) return false;
  if (DECL_COMDAT(decl) || decl_binds_to_current_def_p(decl)) return true;
  return node->in_other_partition && !DECL_WEAK(decl) && targetm.binds_local_p(decl);
}

// A name such as `f@VERSION` cannot take @PLT after it.
bool is_plain_symbol(std::string_view symbol) {
  return std::ranges::all_of(symbol,
                             [](char c) { return ISIDNUM(c) || c == '.' || c == '$' || (c & 0x80) != 0; });
}

std::optional<CalleeMark> find_choice(const gcall* call, tree callee,
                                      const instrument::Selection& selection) {
  if (std::optional<CalleeMark> mark = callee_mark(call)) return mark;
  const std::optional<instrument::CalleeChoice> choice = choose(callee, selection);
  return choice ? std::optional(CalleeMark{choice->stays_tail_call}) : std::nullopt;
}

CallDescription with_choice(CallDescription description, const std::optional<CalleeMark>& choice) {
  if (choice && description.operation) {
    description.operation->chosen = true;
    description.operation->tail &= choice->stays_tail_call;
    description.operation->signature = choice->signature;
  }
  return description;
}

CallDescription describe_untraced_call(const gcall* call, tree definition,
                                       const std::optional<CalleeMark>& choice) {
  CallDescription description =
      with_operation(call, Kind::kUntracedCall, without_suffixes(symbol_name(definition)));
  description.operation->brief = is_said_short(definition);
  const auto body = short_bodies.find(DECL_UID(definition));
  if (choice || body == short_bodies.end()) return with_choice(std::move(description), choice);
  description.size += body->second.size;
  description.operation->brief = true;
  if (!body->second.needs_event(*description.operation)) description.operation.reset();
  return description;
}

CallDescription describe_direct_call(const gcall* call, tree callee, const instrument::Selection& selection) {
  if (fndecl_built_in_p(callee, BUILT_IN_SETJMP_RECEIVER)) return with_operation(call, Kind::kLandingPad, "");
  if (fndecl_built_in_p(callee, BUILT_IN_UNWIND_RESUME)) {
    return with_operation(call, Kind::kUntracedCall, "_Unwind_Resume");
  }

  cgraph_node* node = cgraph_node::get(callee);
  cgraph_node* target = node != nullptr ? node->ultimate_alias_target() : nullptr;
  if (node != nullptr && node->transparent_alias) node = target;
  const bool defined = target != nullptr && is_defined(target);
  if (defined && cannot_be_replaced(node)) {
    if (const std::optional<TraceMark> mark = trace_mark(target->decl)) {
      CallDescription description = with_operation(call, Kind::kTracedCall, mark->name);
      description.operation->may_end_silently = !never_end_silently.contains(DECL_UID(target->decl));
      return description;
    }
    return describe_untraced_call(call, target->decl, find_choice(call, callee, selection));
  }

  const std::string_view name = library_name(node != nullptr ? node->decl : callee);
  const std::optional<CalleeMark> choice = find_choice(call, callee, selection);
  if (!defined) {
    const std::optional<LibraryCost> cost = instrument::library_cost(name);
    // GCC may yet expand a builtin in place, so no hook can refer to its symbol. A const one it nearly always
    // does.
    const bool is_builtin = fndecl_built_in_p(callee);
    if (cost && (!choice || (is_builtin && TREE_READONLY(callee))))
      return describe_library_call(call, name, *cost);
    if (cost && is_builtin) return with_choice(with_operation(call, Kind::kUntracedCall, name), choice);
    if (!cost && takes_little_time(call, callee, name) && (!choice || is_builtin)) return {};
  }
  const std::string_view symbol = symbol_name(callee);
  CallDescription description = with_operation(
      call, is_plain_symbol(symbol) ? Kind::kUnknownCall : Kind::kUntracedCall, without_suffixes(name));
  description.symbol = symbol;
  return with_choice(std::move(description), choice);
}

}  // namespace

std::optional<instrument::CalleeChoice> choose(tree callee, const instrument::Selection& selection) {
  if (!selection.has("calls")) return std::nullopt;
  const std::string file = source_location(DECL_SOURCE_LOCATION(callee)).file;
  return selection.choice(function_facts(callee, without_suffixes(library_name(callee)), file));
}

CallDescription describe_call(const gcall* call, const instrument::Selection& selection) {
  if (gimple_call_internal_p(call)) return {};
  tree callee = gimple_call_fndecl(call);
  if ((gimple_call_flags(call) & ECF_RETURNS_TWICE) != 0) {
    return with_operation(call, Kind::kReturnsTwice, callee != NULL_TREE ? symbol_name(callee) : "");
  }
  if (callee == NULL_TREE) return with_operation(call, Kind::kIndirectCall, pointer_name(call));
  return describe_direct_call(call, callee, selection);
}

void note_untraced_body(tree function_decl, const instrument::FunctionModel& body) {
  if (const auto short_body = instrument::short_body(body))
    short_bodies[DECL_UID(function_decl)] = *short_body;
}

void note_traced_body(tree function_decl, const instrument::FunctionModel& body) {
  if (!instrument::may_end_silently(body)) never_end_silently.insert(DECL_UID(function_decl));
}

uint32_t size_of_bulk(uint64_t bytes) {
  constexpr uint64_t kLargest = 1 << 16;  // Keeps the sum over a block in range.
  return std::min(bytes >> instrument::kBulkShift, kLargest);
}

}  // namespace calltape::gcc_plugin
