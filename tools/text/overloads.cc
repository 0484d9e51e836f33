#include "tools/text/overloads.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace calltape {
namespace {

// Beyond these a list is shown whole, which bounds the work on machine-made names.
constexpr size_t kMostArguments = 8;
constexpr size_t kMostNesting = 8;
constexpr std::string_view kAnonymousNamespace = "(anonymous namespace)::";

// What the short name leaves out at one place, in the order in which these follow a name.
enum class Detail : uint8_t { kAbiTag, kTemplateArguments, kParameters, kQualifiers, kAnonymousScope };
using Place = std::pair<size_t, Detail>;  // The offset is into the short name.
using Details = std::map<Place, std::string>;

struct Member {
  Details left_out;
  Details shown;
};

bool opens(char c) { return c == '<' || c == '(' || c == '[' || c == '{'; }
bool closes(char c) { return c == '>' || c == ')' || c == ']' || c == '}'; }

// The length of the bracketed list, qualifier or anonymous namespace at the start of `text`, or 0.
size_t detail_length(std::string_view text) {
  if (text.starts_with(kAnonymousNamespace)) return kAnonymousNamespace.size();
  for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
    if (text.starts_with(qualifier)) return qualifier.size();
  }
  const size_t start = text.starts_with(" <") ? 1 : 0;  // As in `operator< <int>`.
  if (text.empty() || !opens(text[start])) return 0;
  size_t depth = 0;
  for (size_t i = start; i < text.size(); ++i) {
    if (opens(text[i])) ++depth;
    if (closes(text[i]) && --depth == 0) return i + 1;
  }
  return 0;
}

Detail kind_of(std::string_view detail) {
  if (detail == kAnonymousNamespace) return Detail::kAnonymousScope;
  if (detail.ends_with(']')) return Detail::kAbiTag;
  if (detail.ends_with('>')) return Detail::kTemplateArguments;
  return detail.ends_with(')') ? Detail::kParameters : Detail::kQualifiers;
}

// What must be put into `short_name` to give `text`, if details alone will do.
std::optional<Details> details_between(std::string_view short_name, std::string_view text) {
  Details details;
  size_t offset = 0;
  while (!text.empty()) {
    if (offset < short_name.size() && short_name[offset] == text.front()) {
      ++offset;
      text.remove_prefix(1);
      continue;
    }
    // The rest of a return type that is written around the name, as in `char (&f<int>()) [3]`.
    if (text.front() == ')') break;
    const std::string_view detail = text.substr(0, detail_length(text));
    if (detail.empty() || (offset == 0 && detail != kAnonymousNamespace)) return std::nullopt;
    details[{offset, kind_of(detail)}] += detail;
    text.remove_prefix(detail.size());
  }
  if (offset < short_name.size()) return std::nullopt;
  return details;
}

Details find_details(std::string_view short_name, std::string_view full_name) {
  // The name starts after the return type, if there is one.
  for (size_t start = 0; start < full_name.size(); ++start) {
    if (start > 0 && std::string_view(" *&").find(full_name[start - 1]) == std::string_view::npos) continue;
    if (auto details = details_between(short_name, full_name.substr(start))) return *std::move(details);
  }
  return {};
}

// `<A, B, C>` cut to one argument is `<A, ...>`.
std::string first_arguments(const std::string& list, size_t count) {
  size_t depth = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    if (opens(list[i])) ++depth;
    if (closes(list[i])) --depth;
    if (list[i] == ',' && depth == 1 && --count == 0) return list.substr(0, i) + ", ...>";
  }
  return list;
}

// `(A<B<C>>)` with one level of nesting is `(A<B<...>>)`.
std::string outer_levels(const std::string& list, size_t nesting) {
  if (list.size() < 2) return list;
  const size_t start = list.find_first_not_of(' ') + 1;
  std::string result = list.substr(0, start);
  size_t depth = 0;
  for (const char c : std::string_view(list).substr(start)) {
    if (c == '>' && depth > 0) --depth;
    if (depth <= nesting) result += c;
    if (c == '<' && depth++ == nesting) result += "...";
  }
  return result;
}

size_t count_distinct(const std::vector<std::string>& texts) {
  return absl::flat_hash_set<std::string_view>(texts.begin(), texts.end()).size();
}

// Shortens texts that all differ, as far as they still do.
std::vector<std::string> abbreviate(std::vector<std::string> texts, Detail kind) {
  for (size_t count = 1; kind == Detail::kTemplateArguments && count <= kMostArguments; ++count) {
    std::vector<std::string> cut = texts;
    for (std::string& text : cut) text = first_arguments(text, count);
    if (count_distinct(cut) < texts.size()) continue;
    texts = std::move(cut);
    break;
  }
  std::vector<bool> done(texts.size());
  for (size_t nesting = 0; nesting < kMostNesting; ++nesting) {
    std::vector<std::string> cut(texts.size());
    absl::flat_hash_map<std::string_view, size_t> uses;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (done[i]) continue;
      cut[i] = outer_levels(texts[i], nesting);
      ++uses[cut[i]];
    }
    for (size_t i = 0; i < texts.size(); ++i) {
      if (done[i] || uses[cut[i]] > 1) continue;
      texts[i] = cut[i];
      done[i] = true;
    }
  }
  return texts;
}

using Partition = std::map<std::string_view, std::vector<Member*>>;

Partition partition_at(const std::vector<Member*>& members, Place place) {
  Partition parts;
  for (Member* member : members) {
    const auto detail = member->left_out.find(place);
    parts[detail == member->left_out.end() ? std::string_view() : detail->second].push_back(member);
  }
  return parts;
}

// Shows the detail that splits the members best, then goes on with those that it leaves alike.
void show_differences(std::vector<Member*> all) {
  std::vector<std::vector<Member*>> work;
  work.push_back(std::move(all));
  while (!work.empty()) {
    const std::vector<Member*> members = std::move(work.back());
    work.pop_back();
    std::map<Place, size_t> lengths;
    for (const Member* member : members) {
      for (const auto& [place, text] : member->left_out) lengths[place] += text.size();
    }
    Partition best;
    Place best_place;
    for (const auto& [place, length] : lengths) {
      Partition parts = partition_at(members, place);
      if (parts.size() > best.size() || (parts.size() == best.size() && length < lengths[best_place])) {
        best = std::move(parts);
        best_place = place;
      }
    }
    if (best.size() < 2) continue;
    std::vector<std::string> texts;
    for (const auto& [text, part] : best) texts.emplace_back(text);
    texts = abbreviate(std::move(texts), best_place.second);
    auto text = texts.begin();
    for (auto& [whole_text, part] : best) {
      for (Member* member : part) member->shown[best_place] = *text;
      ++text;
      if (part.size() > 1) work.push_back(std::move(part));
    }
  }
}

std::string compose(std::string_view short_name, Member member) {
  // `size const` would not read as a function.
  const Place parameters{short_name.size(), Detail::kParameters};
  if (member.shown.contains({short_name.size(), Detail::kQualifiers})) {
    member.shown.try_emplace(parameters, outer_levels(member.left_out[parameters], 0));
  }
  std::string name;
  size_t copied = 0;
  for (const auto& [place, text] : member.shown) {
    name += short_name.substr(copied, place.first - copied);
    name += text;
    copied = place.first;
  }
  return name += short_name.substr(copied);
}

}  // namespace

std::vector<std::string> tell_apart(std::string_view short_name,
                                    std::span<const std::string_view> full_names) {
  std::map<std::string_view, Member> members;
  std::vector<Member*> distinct;
  for (const std::string_view full_name : full_names) {
    const auto [entry, added] = members.try_emplace(full_name);
    if (!added) continue;
    entry->second.left_out = find_details(short_name, full_name);
    for (auto& [place, text] : entry->second.left_out) {
      absl::StrReplaceAll(
          {{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"},
           {"std::basic_string_view<char, std::char_traits<char> >", "std::string_view"},
           {"std::__cxx11::", "std::"}},
          &text);
    }
    distinct.push_back(&entry->second);
  }
  show_differences(std::move(distinct));

  absl::flat_hash_map<std::string_view, std::string> composed;
  absl::flat_hash_map<std::string, size_t> uses;
  for (auto& [full_name, member] : members)
    ++uses[composed[full_name] = compose(short_name, std::move(member))];
  std::vector<std::string> names;
  names.reserve(full_names.size());
  for (const std::string_view full_name : full_names) {
    const std::string& name = composed[full_name];
    // Some differ only in their return types, or have a form that is not understood here.
    names.emplace_back(uses[name] == 1 ? name : full_name);
  }
  return names;
}

}  // namespace calltape
