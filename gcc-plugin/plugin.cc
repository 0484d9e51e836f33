// The plugin's entry point: checks, options, and the places where GCC calls the two stages.
#include "gcc-plugin/early_stage.h"
#include "gcc-plugin/gcc.h"
#include "gcc-plugin/late_pass.h"
#include "gcc-plugin/marks.h"
#include "gcc-plugin/trees.h"

#include <plugin-version.h>

// GCC loads no plugin without this symbol.
[[gnu::visibility("default")]] int plugin_is_GPL_compatible;

namespace calltape::gcc_plugin {
namespace {

instrument::Selection selection;

// With LTO the hooks go in at link time. The guard travels in each LTO object and stops the assembler unless
// the plugin has announced itself, so a link without the plugin cannot quietly yield an untraced program.
constexpr const char* kAnnouncement = "\t.set .Lcalltape_plugin_loaded,1\n";
constexpr const char* kLinkGuard =
    "\t.ifndef .Lcalltape_plugin_loaded\n"
    "\t.error \"calltape: these LTO objects were compiled for tracing, so the link needs the plugin too:"
    " link with 'calltape cc', or with the flags from 'calltape flags'\"\n"
    "\t.endif\n";

// plugin_default_version_check also compares how GCC was configured, and rejects builds that are fine.
bool is_built_for(const plugin_gcc_version& running) {
  return std::string_view(running.basever) == gcc_version.basever &&
         std::string_view(running.datestamp) == gcc_version.datestamp;
}

// Reads the command line itself: in the arguments that GCC hands over, a value with `=` in it is cut short.
bool read_options(std::string_view plugin_name) {
  const std::string prefix = std::string(plugin_name) + "-";
  bool valid = true;
  for (unsigned i = 0; i < save_decoded_options_count; ++i) {
    if (save_decoded_options[i].opt_index != OPT_fplugin_arg_) continue;
    std::string_view option = save_decoded_options[i].arg;
    if (!option.starts_with(prefix)) continue;
    option.remove_prefix(prefix.size());
    const size_t equals = option.find('=');
    const std::string_view value = equals != std::string_view::npos ? option.substr(equals + 1) : "";
    if (const std::optional<std::string> problem = selection.set(option.substr(0, equals), value)) {
      error_at(UNKNOWN_LOCATION, "calltape: %s", problem->c_str());
      valid = false;
    }
  }
  return valid;
}

void check_target(void* /*event*/, void* /*user*/) { target(); }

void register_attributes(void* /*event*/, void* /*user*/) { register_rule_attribute(); }

void list_rules_files(void* /*event*/, void* /*user*/) {
  // By the first file that the preprocessor enters, it has listed the source, which must come first.
  static bool listed = false;
  if (std::exchange(listed, true)) return;
  for (const std::string& file : selection.files()) add_dependency(file);
}

void finish_parsing_function(void* decl, void* /*user*/) {
  if (selection.level() == instrument::Level::kSource) protect_table_calls(static_cast<tree>(decl));
}

void start_optimising(void* /*event*/, void* /*user*/) {
  if (asm_out_file != nullptr) fputs(kAnnouncement, asm_out_file);
  if (in_lto_p) return;
  if (run_early_stage(selection) && flag_generate_lto) symtab->finalize_toplevel_asm(build_text(kLinkGuard));
}

// A function that is split in two would count one call twice, or miss the calls that end in its first part.
void forbid_splitting(void* gate, void* /*user*/) {
  if (current_function_decl != NULL_TREE && current_pass->name != nullptr &&
      std::string_view(current_pass->name).ends_with("fnsplit") && is_traced(current_function_decl)) {
    *static_cast<bool*>(gate) = false;
  }
}

bool start(const char* name, const plugin_gcc_version& running) {
  if (!is_built_for(running)) {
    error("calltape: this plugin was built for GCC %s (%s), but this is GCC %s (%s)", gcc_version.basever,
          gcc_version.datestamp, running.basever, running.datestamp);
    return false;
  }
  if (!read_options(name)) return false;
  adjust_compiler_options(selection);

  register_pass_info late_pass = {make_late_pass(), "optimized", 1, PASS_POS_INSERT_AFTER};
  register_callback(name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &late_pass);
  register_callback(name, PLUGIN_START_UNIT, check_target, nullptr);
  register_callback(name, PLUGIN_ATTRIBUTES, register_attributes, nullptr);
  register_callback(name, PLUGIN_INCLUDE_FILE, list_rules_files, nullptr);
  register_callback(name, PLUGIN_PRE_GENERICIZE, finish_parsing_function, nullptr);
  register_callback(name, PLUGIN_ALL_IPA_PASSES_START, start_optimising, nullptr);
  register_callback(name, PLUGIN_OVERRIDE_GATE, forbid_splitting, nullptr);
  return true;
}

}  // namespace
}  // namespace calltape::gcc_plugin

[[gnu::visibility("default")]] int plugin_init(plugin_name_args* plugin, plugin_gcc_version* version) {
  return calltape::gcc_plugin::start(plugin->base_name, *version) ? 0 : 1;
}
