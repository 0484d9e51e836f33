// What code outside the compiler's view costs: C library functions and inline assembly.
#include <algorithm>
#include <array>
#include <cctype>

#include "instrument/plan.h"

namespace calltape::instrument {
namespace {

using namespace std::string_view_literals;

struct BulkFunction {
  std::string_view name;
  int length;
};

constexpr auto kBulkFunctions = std::to_array<BulkFunction>({
    {"memcpy", 2},
    {"memmove", 2},
    {"mempcpy", 2},
    {"memset", 2},
    {"memcmp", 2},
    {"bcmp", 2},
    {"memchr", 2},
    {"memrchr", 2},
    {"bzero", 1},
    {"bcopy", 2},
    {"strncmp", 2},
    {"strncpy", 2},
    {"strncasecmp", 2},
    {"__memcpy_chk", 2},
    {"__memmove_chk", 2},
    {"__mempcpy_chk", 2},
    {"__memset_chk", 2},
    {"__strncpy_chk", 2},
    {"realloc", 1},
    {"_ZSt11_Hash_bytesPKvmm", 1},
    {"strlen", LibraryCost::kResult},
    {"strnlen", LibraryCost::kResult},
    {"strspn", LibraryCost::kResult},
    {"strcspn", LibraryCost::kResult},
});

// Each also stands for its float and long double forms.
constexpr std::array kMathFunctions = {
    "acos"sv,   "asin"sv,    "atan"sv,      "atan2"sv, "cbrt"sv,  "ceil"sv,  "copysign"sv,
    "cos"sv,    "cosh"sv,    "exp"sv,       "exp2"sv,  "expm1"sv, "fabs"sv,  "floor"sv,
    "fma"sv,    "fmax"sv,    "fmin"sv,      "fmod"sv,  "frexp"sv, "hypot"sv, "ldexp"sv,
    "llrint"sv, "llround"sv, "log"sv,       "log10"sv, "log1p"sv, "log2"sv,  "lrint"sv,
    "lround"sv, "modf"sv,    "nearbyint"sv, "pow"sv,   "rint"sv,  "round"sv, "scalbn"sv,
    "sin"sv,    "sincos"sv,  "sinh"sv,      "sqrt"sv,  "tan"sv,   "tanh"sv,  "trunc"sv,
};

constexpr std::array kTinyFunctions = {
    "__errno_location"sv,
    "__ctype_b_loc"sv,
    "__ctype_tolower_loc"sv,
    "__ctype_toupper_loc"sv,
    "__tls_get_addr"sv,
    "pthread_self"sv,
    "pthread_getspecific"sv,
    "tolower"sv,
    "toupper"sv,
    "isalnum"sv,
    "isalpha"sv,
    "isdigit"sv,
    "isspace"sv,
    "__cxa_begin_catch"sv,
    "localeconv"sv,
    // These stamp by themselves.
    "calltape_mark"sv,
    "calltape_counter"sv,
};

// The node operations of libstdc++'s maps, sets and lists.
constexpr std::array kTinyPrefixes = {
    "_ZSt18_Rb_tree_increment"sv, "_ZSt18_Rb_tree_decrement"sv, "_ZSt29_Rb_tree_insert_and_rebalance"sv,
    "_ZSt28_Rb_tree_rebalance_for_erase"sv, "_ZNSt8__detail15_List_node_base"sv};

// No argument tells how long these take, but it is seldom long. They throw only for lack of memory. Functions
// such as strcmp are not among them, since a long input would make them slow without a stamp.
constexpr std::array kBriefFunctions = {"malloc"sv,  "free"sv,    "atoi"sv,     "atol"sv,          "strtol"sv,
                                        "strtoul"sv, "strtoll"sv, "strtoull"sv, "__dynamic_cast"sv};

constexpr std::array kBriefPrefixes = {
    // All forms of operator new and delete.
    "_Znwm"sv, "_Znam"sv, "_Znwj"sv, "_Znaj"sv, "_ZdlPv"sv, "_ZdaPv"sv,
    // How libstdc++'s strings and hash tables grow.
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_create"sv,
    "_ZNKSt8__detail20_Prime_rehash_policy"sv};

constexpr uint32_t kTinySize = 10;
constexpr uint32_t kMathSize = 40;

template <typename List>
bool contains(const List& list, std::string_view name) {
  return std::ranges::find(list, name) != list.end();
}

template <typename List>
bool starts_with_any(std::string_view name, const List& prefixes) {
  return std::ranges::any_of(prefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_math_function(std::string_view name) {
  if (contains(kMathFunctions, name)) return true;
  return (name.ends_with('f') || name.ends_with('l')) &&
         contains(kMathFunctions, name.substr(0, name.size() - 1));
}

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

// A jump to a local label such as `1b` makes a loop.
bool is_backward_label(std::string_view word) {
  return word.size() > 1 && word.back() == 'b' && word.find_first_not_of("0123456789") == word.size() - 1;
}

}  // namespace

std::optional<LibraryCost> library_cost(std::string_view linkage_name) {
  const auto* bulk = std::ranges::find(kBulkFunctions, linkage_name, &BulkFunction::name);
  if (bulk != kBulkFunctions.end()) return LibraryCost{kTinySize, bulk->length};
  if (contains(kTinyFunctions, linkage_name) || starts_with_any(linkage_name, kTinyPrefixes))
    return LibraryCost{kTinySize};
  if (is_math_function(linkage_name)) return LibraryCost{kMathSize};
  return std::nullopt;
}

bool is_brief(std::string_view linkage_name) {
  return contains(kBriefFunctions, linkage_name) || starts_with_any(linkage_name, kBriefPrefixes);
}

bool may_block(const Target& target, std::string_view assembly) {
  std::string word;
  for (size_t at = 0; at <= assembly.size(); ++at) {
    if (at < assembly.size() && is_word_character(assembly[at])) {
      word += static_cast<char>(std::tolower(static_cast<unsigned char>(assembly[at])));
      continue;
    }
    if (lists(target.processor->blocking_words, word) || is_backward_label(word)) return true;
    word.clear();
  }
  return false;
}

}  // namespace calltape::instrument
