#include "tools/driver/linker/wrapper_source.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

namespace calltape::driver {
namespace {

std::string placed(const Place& place, std::string_view code) {
  return fmt::format("#line {} \"{}\"\n{}\n", place.line, absl::CEscape(place.file), code);
}

// A generator's header may belong to a system that this is not.
std::string if_it_exists(const IniItem& header) {
  const size_t name = header.text.find_first_of("<\"");
  if (!header.text.starts_with("#include") || name == std::string::npos) return "";
  return fmt::format("#if __has_include({})\n{}#endif\n", header.text.substr(name),
                     placed(header.place, header.text));
}

// The wrapper is a local symbol with the function's own name, which is what the tape then says, and
// __wrap_NAME is its alias. NAME itself is declared only so that a header that disagrees with the signature
// is an error.
std::string wrapper(const std::string& name, const Prototype& prototype, std::string_view visibility) {
  Words parameters;
  Words arguments;
  for (const std::string& type : prototype.arguments) {
    arguments.push_back(fmt::format("arg{}", arguments.size() + 1));
    parameters.push_back(fmt::format("__typeof__({}) {}", type, arguments.back()));
  }
  if (parameters.empty()) parameters.emplace_back("void");
  const std::string code = fmt::format(
      "extern {result} {name}({parameters}); "
      "extern {result} __real_{name}({parameters}); "
      "static {result} calltape_wrapper_{name}({parameters}) __asm__(\"{name}\"); "
      "static {result} calltape_wrapper_{name}({parameters}) {{ return __real_{name}({arguments}); }} "
      "extern {result} __wrap_{name}({parameters}) "
      "__attribute__((__alias__(\"{name}\"), __visibility__(\"{visibility}\")));",
      fmt::arg("name", name), fmt::arg("result", fmt::format("__typeof__({})", prototype.result)),
      fmt::arg("parameters", fmt::join(parameters, ", ")), fmt::arg("arguments", fmt::join(arguments, ", ")),
      fmt::arg("visibility", visibility));
  return fmt::format("#undef {}\n{}", name, placed(prototype.place, code));
}

}  // namespace

std::string wrapper_source(const Tracer& tracer, const Words& names, bool shared_object) {
  std::set<size_t> function_sets;
  std::string wrappers;
  for (const std::string& name : names) {
    const Prototype& prototype =
        tracer.functions.at(name).prototype.value();  // NOLINT(bugprone-unchecked-optional-access)
    function_sets.insert(prototype.function_set);
    // In a program, GNU ld turns a library's reference into one to the wrapper, and refuses if that is
    // hidden.
    wrappers += wrapper(name, prototype, shared_object ? "hidden" : "default");
  }

  std::string source;
  for (const IniItem& define : tracer.defines) source += placed(define.place, define.text);
  for (const IniItem& header : tracer.generator_headers) source += if_it_exists(header);
  for (const size_t set : function_sets) {
    for (const IniItem& line : tracer.function_sets[set]) source += placed(line.place, line.text);
  }
  return source + "#include <stddef.h>\n#include <stdint.h>\n" + wrappers;
}

}  // namespace calltape::driver
