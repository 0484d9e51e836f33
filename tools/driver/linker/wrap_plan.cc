#include "tools/driver/linker/wrap_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "instrument/abi.h"
#include "instrument/names.h"

namespace calltape::driver {
namespace {

// They return twice or on another stack, when a wrapper's frame is gone.
bool returns_twice(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return name == "setjmp" || name == "sigsetjmp" || name == "savectx" || name == "vfork" ||
         name == "getcontext";
}

std::string file_name(const LinkInput& input) {
  const std::string file = std::filesystem::path(input.path).filename();
  return input.member.empty() ? file : fmt::format("{}({})", file, input.member);
}

bool is_part_of_calltape(const LinkInput& input) {
  return file_name(input).starts_with("libcalltape_") || file_name(input).starts_with("calltape_");
}

class WrapPlanner {
 public:
  WrapPlanner(const LinkSurvey& survey, const std::set<std::string>& displaced, bool shared_object)
      : survey_(survey), displaced_(displaced), shared_object_(shared_object) {
    for (const auto& [name, flags] : survey.output.enter_flags) {
      hooked_[name] |= flags;
      hooked_[instrument::short_name(instrument::demangle(name))] |= flags;
    }
  }

  // Returns whether the function gets a wrapper.
  bool consider(const std::string& name, const TracedFunction& function) {
    const Source source = source_of(name);
    if (has_hooks(name, source)) {
      const auto flags = hooked_.find(name);
      if (flags != hooked_.end() && (flags->second & abi::kListed) == 0)
        return refuse("compiled with other rules, which decide on their values, triggers and enables", name);
      return false;
    }
    const bool called = is_called(name);
    if (source.definition != nullptr && !source.definition->is_function) return refuse("not functions", name);
    if (!mentions("__wrap_" + name).definitions.empty() || !mentions("__wrap_" + name).references.empty())
      return refuse("not recorded, because the link has a --wrap of its own for them", name);
    if (source.input == nullptr && !(shared_object_ && called)) {
      if (survey_.output.symbols.contains(name))
        return refuse("not recorded, because they are static and were not rebuilt", name);
      return absent(name, function);
    }
    const Words unseen = unseen_calls(name, source);
    if (!called && source.is_shared()) return absent(name, function);
    if (!called && unseen.empty() && source.definition->uses.empty())
      return refuse("not recorded, because they were not rebuilt and are either inlined or never called",
                    name);

    if (!function.prototype)
      return refuse("not recorded, because they were not rebuilt and have no signature", name);
    if (std::ranges::count(function.prototype->arguments, "...") != 0)
      return refuse("not recorded, because a wrapper cannot pass on the arguments of a variadic function",
                    name);
    if (displaced_.contains(name))
      return refuse("not recorded, because a wrapper would get another archive's function of that name",
                    name);
    if (returns_twice(name)) return refuse("not recorded, because a wrapper cannot return twice", name);
    if (std::ranges::any_of(mentions(name).references, is_part_of_calltape))
      return refuse("not recorded, because calltape's runtime calls them itself", name);

    for (const std::string& calls : unseen) unseen_[calls].push_back(name);
    const size_t known_names = other_names_.size();
    if (source.definition != nullptr)
      std::ranges::copy(source.definition->other_names, std::back_inserter(other_names_));
    if (!unseen.empty() || other_names_.size() != known_names) plan_.partial.push_back(name);
    if (!source.is_shared() && !shared_users(name).empty()) plan_.exported.push_back(name);
    wrapped_.push_back(name);
    return true;
  }

  WrapPlan finish() && {
    if (!wrapped_.empty()) {
      plan_.notes.push_back(
          fmt::format("wrapped, because they were not rebuilt: {}. Where their own files have them inlined, "
                      "they are not seen",
                      fmt::join(wrapped_, ", ")));
    }
    for (const auto& [calls, names] : unseen_) {
      plan_.notes.push_back(fmt::format(fmt::runtime(names.size() == 1 ? "the wrapper of {} does not see {}"
                                                                       : "the wrappers of {} do not see {}"),
                                        fmt::join(names, ", "), calls));
    }
    std::erase_if(other_names_,
                  [&](const std::string& name) { return std::ranges::count(wrapped_, name) != 0; });
    if (!other_names_.empty()) {
      plan_.notes.push_back(fmt::format("the wrappers do not see calls by their functions' other names: {}",
                                        fmt::join(other_names_, ", ")));
    }
    for (const auto& [reason, names] : refused_)
      plan_.notes.push_back(fmt::format("{}: {}", reason, fmt::join(names, ", ")));
    return std::move(plan_);
  }

 private:
  // Where the link takes a function from. An LTO object, and one that the compiler has deleted, has no
  // `file`.
  struct Source {
    const LinkInput* input = nullptr;
    const ObjectFile* file = nullptr;
    const Definition* definition = nullptr;

    [[nodiscard]] bool is_shared() const { return file != nullptr && file->shared; }
    [[nodiscard]] int precedence() const {
      return input == nullptr ? 0 : is_shared() ? 1 : definition != nullptr && definition->weak ? 2 : 3;
    }
  };

  bool refuse(const std::string& reason, const std::string& name) {
    refused_[reason].push_back(name);
    return false;
  }

  bool absent(const std::string& name, const TracedFunction& function) {
    return refuse(function.trigger ? "triggers that nothing in this link calls" : "not called in this link",
                  name);
  }

  [[nodiscard]] const Mentions& mentions(const std::string& name) const {
    static const Mentions none;
    const auto found = survey_.symbols.find(name);
    return found != survey_.symbols.end() ? found->second : none;
  }

  // The file, if it can be read and defines `symbol`. Any will do for an empty symbol.
  const ObjectFile* open(const LinkInput& input, const std::string& symbol) {
    const auto fits = [&](const ObjectFile& file) {
      return symbol.empty() || file.definitions.contains(symbol);
    };
    const auto [first, last] = files_.equal_range(input);
    for (auto known = first; known != last; ++known) {
      if (fits(known->second)) return &known->second;
    }
    if (first != last && input.member.empty()) return nullptr;
    std::optional<ObjectFile> file = read_object_file(input, symbol);
    if (!file) return nullptr;
    const ObjectFile& kept = files_.emplace(input, std::move(*file))->second;
    return fits(kept) ? &kept : nullptr;
  }

  Source source_of(const std::string& name) {
    Source best;
    for (const LinkInput& input : mentions(name).definitions) {
      Source source{&input, open(input, name)};
      if (source.file != nullptr) source.definition = &source.file->definitions.at(name);
      if (source.precedence() > best.precedence()) best = source;
    }
    return best;
  }

  // An object's own code settles it, since a static function elsewhere may have the same name.
  [[nodiscard]] bool has_hooks(const std::string& name, const Source& source) const {
    if (source.file == nullptr) return hooked_.contains(name);
    return source.is_shared() ? source.file->enter_flags.contains(name) : source.definition->has_hooks;
  }

  bool is_shared_library(const LinkInput& input) {
    if (!input.member.empty() || input.path.ends_with(".o")) return false;
    const ObjectFile* file = open(input, "");
    return file != nullptr && file->shared;
  }

  bool is_called(const std::string& name) {
    return std::ranges::any_of(mentions(name).references, [&](const LinkInput& input) {
      return !is_shared_library(input) && !is_part_of_calltape(input);
    });
  }

  std::set<std::string> shared_users(const std::string& name) {
    std::set<std::string> libraries;
    for (const LinkInput& input : mentions(name).references) {
      if (is_shared_library(input) && !is_part_of_calltape(input)) libraries.insert(file_name(input));
    }
    return libraries;
  }

  // Each reads on from "does not see".
  Words unseen_calls(const std::string& name, const Source& source) {
    Words unseen;
    std::set<std::string> libraries = shared_users(name);
    if (source.is_shared()) libraries.insert(file_name(*source.input));
    if (!libraries.empty()) unseen.push_back(fmt::format("calls made inside {}", fmt::join(libraries, ", ")));
    if (source.input == nullptr || source.is_shared()) return unseen;
    const std::string file = file_name(*source.input);
    if (source.file == nullptr) {
      unseen.push_back(
          fmt::format("calls inside {}, nor from other LTO code if that is an LTO object", file));
      return unseen;
    }

    std::set<std::string> callers;
    std::set<std::string> holders;
    const std::set<std::string>& linked = survey_.output.symbols;
    for (const Use& use : source.definition->uses) {
      const bool discarded =
          !linked.empty() && !linked.contains(use.from) && source.file->symbols.contains(use.from);
      if (!discarded && !(use.by_name && survey_.is_lld)) (use.is_call ? callers : holders).insert(use.from);
    }
    if (!callers.empty())
      unseen.push_back(fmt::format("calls inside {}, from {}", file, fmt::join(callers, ", ")));
    if (!holders.empty())
      unseen.push_back(
          fmt::format("calls through pointers taken inside {}, in {}", file, fmt::join(holders, ", ")));
    return unseen;
  }

  const LinkSurvey& survey_;
  const std::set<std::string>& displaced_;
  const bool shared_object_;
  std::map<std::string, uint8_t> hooked_;  // The flags of the output's traced functions, also by short name.
  std::multimap<LinkInput, ObjectFile> files_;
  Words wrapped_;
  std::map<std::string, Words> unseen_;  // The functions, by the calls.
  Words other_names_;
  std::map<std::string, Words> refused_;  // By the reason.
  WrapPlan plan_;
};

}  // namespace

Words symbols_to_survey(const std::vector<Tracer>& tracers) {
  Words symbols;
  for (const Tracer& tracer : tracers) {
    for (const auto& [name, function] : tracer.functions) append(symbols, {name, "__wrap_" + name});
  }
  return symbols;
}

std::set<std::string> displaced_functions(const WrapPlan& plan, const LinkSurvey& survey,
                                          const SymbolTrace& wrapped_link) {
  std::set<std::string> displaced;
  for (const Words& names : plan.wrapped) {
    for (const std::string& name : names) {
      const auto before = survey.symbols.find(name);
      const auto after = wrapped_link.symbols.find(name);
      if (before == survey.symbols.end() || after == wrapped_link.symbols.end()) continue;
      for (const LinkInput& input : after->second.definitions) {
        if (!input.member.empty() && std::ranges::count(before->second.definitions, input) == 0)
          displaced.insert(name);
      }
    }
  }
  return displaced;
}

WrapPlan plan_wrappers(const std::vector<Tracer>& tracers, const instrument::Selection& selection,
                       const LinkSurvey& survey, const std::set<std::string>& displaced, bool shared_object) {
  WrapPlanner planner(survey, displaced, shared_object);
  std::set<std::string> seen;
  std::vector<Words> wrapped;
  for (const Tracer& tracer : tracers) {
    Words& names = wrapped.emplace_back();
    for (const auto& [name, function] : tracer.functions) {
      const bool skipped =
          selection.treatment({.linkage_name = name, .file = ""}) == instrument::Treatment::kSkip;
      if (!skipped && seen.insert(name).second && planner.consider(name, function)) names.push_back(name);
    }
  }
  WrapPlan plan = std::move(planner).finish();
  plan.wrapped = std::move(wrapped);
  return plan;
}

}  // namespace calltape::driver
