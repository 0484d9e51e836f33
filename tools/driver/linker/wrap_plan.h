// Decides which functions of a link get a wrapper, and finds the calls that those will not see.
#pragma once

#include <vector>

#include "tools/driver/linker/link_survey.h"
#include "tools/driver/linker/tracer.h"

namespace calltape::driver {

struct WrapPlan {
  std::vector<Words> wrapped;  // For each tracer.
  Words partial;               // Those that some calls bypass.
  Words exported;              // Those that a shared library takes from the program.
  Words notes;
};

// The symbols that the survey must cover.
Words symbols_to_survey(const std::vector<Tracer>& tracers);

// A function that has hooks gets no wrapper, so no call counts twice. A shared object may leave functions
// undefined.
WrapPlan plan_wrappers(const std::vector<Tracer>& tracers, const instrument::Selection& selection,
                       const LinkSurvey& survey, const std::set<std::string>& displaced, bool shared_object);

// A wrapper asks for its function before any archive is searched. These are the functions that the link then
// took from another archive than without wrappers.
std::set<std::string> displaced_functions(const WrapPlan& plan, const LinkSurvey& survey,
                                          const SymbolTrace& wrapped_link);

}  // namespace calltape::driver
