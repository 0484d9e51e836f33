#include "tools/driver/linker/wrapping_link.h"

#include <fmt/format.h>
#include <fmt/os.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "tools/driver/flags.h"
#include "tools/driver/linker/wrap_plan.h"
#include "tools/driver/linker/wrapper_source.h"
#include "tools/driver/process.h"
#include "tools/driver/workplace.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

// Flags that come before the user's, who may know better.
Words wrapper_defaults(const WrappingLink& link) {
  Words flags = {"-ffunction-sections", "-iquote", "."};
  // An exception or a thread's cancellation may pass through a wrapper. Firmware in C has neither.
  if (!link.compiler.is_bare_metal() || link.compiler.name.find("++") != std::string::npos)
    flags.emplace_back("-fexceptions");
  if (!link.compiler.is_bare_metal()) flags.emplace_back("-fPIC");
  return flags;
}

// Returns the object file.
std::string compile_wrappers(const WrappingLink& link, const Tracer& tracer, const Words& names,
                             const instrument::Selection& selection, const fs::path& stem) {
  const std::string source = stem.native() + ".c";
  std::string object = stem.native() + ".o";
  fmt::output_file(source).print("{}", wrapper_source(tracer, names, link.job == Job::kSharedObject));

  Words command = joined({{link.command.back()},
                          plugin_flags(link.parts, link.compiler, selection),
                          api_flags(link.parts),
                          wrapper_defaults(link),
                          options_for_plain_c(joined({tracer.cflags, link.arguments}))});
  for (const fs::path file : tracer.files) append(command, {"-idirafter", file.parent_path() / "."});
  // A wrapper must get control back to see the result.
  append(command,
         {"-O2", "-w", "-fno-builtin", "-fno-optimize-sibling-calls",
          "-fdebug-prefix-map=" + stem.parent_path().native() + "=.", "-c", "-x", "c", source, "-o", object});
  if (const Outcome outcome = outcome_of(command); outcome.status != 0) {
    throw std::runtime_error(
        fmt::format("the wrappers for {} do not compile. Check its signatures and headers, and give the link "
                    "the -I and -D flags that they need, or put those in its option 'cflags'.\n{}",
                    tracer.files.front(), outcome.output));
  }
  return object;
}

// The compiler's words that bring the wrappers in.
Words make_wrappers(const WrappingLink& link, const std::vector<Tracer>& tracers, const WrapPlan& plan,
                    const fs::path& folder) {
  // Only the lists: the user's other rules might trace what the headers define, or skip a wrapper by its
  // file.
  instrument::Selection selection;
  for (const Tracer& tracer : tracers) select_functions(tracer, /*can_switch=*/true, selection);
  if (!plan.partial.empty()) selection.set("partial", fmt::format("{}", fmt::join(plan.partial, ",")));

  Words words;
  Words wrapped;
  for (size_t index = 0; index < tracers.size(); ++index) {
    const Words& names = plan.wrapped[index];
    if (names.empty()) continue;
    words.push_back(compile_wrappers(link, tracers[index], names, selection,
                                     folder / fmt::format("calltape-wrappers{}", index)));
    append(wrapped, names);
  }
  return joined({words, linker_option_for_each("--wrap", wrapped, folder),
                 linker_option_for_each("--export-dynamic-symbol", plan.exported, folder)});
}

}  // namespace

int link_with_wrappers(const WrappingLink& link, const std::vector<Tracer>& tracers,
                       const instrument::Selection& selection) {
  // Both links must get the source that is on standard input.
  const bool reads_input =
      std::ranges::count(link.arguments, "-") + std::ranges::count(link.arguments, "/dev/stdin") != 0;
  const std::string input_text = reads_input ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : "";
  const Workplace workplace;
  const std::string input = workplace.path() / "input";
  fmt::output_file(input).print("{}", input_text);

  const Words plain_link = joined({link.command, link.flags, link.arguments});
  const Words symbols = symbols_to_survey(tracers);
  const LinkSurvey survey = survey_link(plain_link, symbols, workplace.path(), input);
  if (survey.failure) {
    // The compiler says what is wrong, in the user's language and about the user's files.
    if (const int status = run(plain_link, input); status != 0) return status;
    throw std::runtime_error("cannot tell which functions need wrappers, because a trial link failed:\n" +
                             *survey.failure);
  }

  for (std::set<std::string> displaced;;) {
    const WrapPlan plan =
        plan_wrappers(tracers, selection, survey, displaced, link.job == Job::kSharedObject);
    // The wrappers come first, so that every archive is searched for what they call.
    const Words command = joined(
        {link.command, make_wrappers(link, tracers, plan, workplace.path()), link.flags, link.arguments});
    if (survey.is_lld || command == plain_link) {
      print_notes(plan.notes);
      return run(command, input);
    }
    const Outcome outcome = errors_of(
        joined({command, linker_option_for_each("--trace-symbol", symbols, workplace.path())}), input);
    const SymbolTrace trace = parse_symbol_trace(outcome.output, symbols);
    std::set<std::string> more = displaced_functions(plan, survey, trace);
    if (more.empty()) {
      print_notes(plan.notes);
      fmt::print(stderr, "{}", trace.other_lines);
      return outcome.status;
    }
    displaced.merge(more);
  }
}

void print_notes(const Words& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "calltape: note: {}\n", note);
}

}  // namespace calltape::driver
