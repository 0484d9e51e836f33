#include "instrument/hook_call.h"

namespace calltape::instrument {

HookCall hook_call(const Target& target, const Site& site) {
  using enum HookOperand;
  const auto back = [&site](std::optional<HookOperand> untraced) -> HookCall {
    if (site.after_silent_return) return {"__calltape_back_if_due", {kFrame, untraced.value_or(kZero)}};
    return {"__calltape_stamped", {kFrame}, untraced};
  };
  switch (site.hook) {
    case Hook::kEvent:
    case Hook::kExit:
      // Elsewhere the runtime finds that flag in the record.
      if (target.bare_metal && site.kind == abi::SiteKind::kEnter && (site.flags & abi::kTrigger) != 0)
        return {"__calltape_trigger", {kFrame}};
      return {"__calltape_event", {kFrame}};
    case Hook::kStamped:
      return back(std::nullopt);
    case Hook::kOut:
      return {"__calltape_out", {kFrame}};
    case Hook::kCheckedOut:
      if (target.bare_metal) return {"__calltape_out", {kFrame}, kCalleeUntraced};
      return {"__calltape_checked_out", {kFrame, kCalleeState}, kCalleeUntraced};
    case Hook::kCheckedBack:
      return back(kCalleeUntraced);
    case Hook::kIndirect:
      return {"__calltape_indirect", {kFrame, kValue}, std::nullopt, true};
    case Hook::kIndirectBack:
      return back(kValue);
    case Hook::kCharge:
      return {"__calltape_charge", {kFrame, kValue}, kEnoughWork};
    case Hook::kWord:
      return {"__calltape_value", {kValue}};
    case Hook::kMemory:
      if (target.convention() == Convention::kAarch64) return {"__calltape_memory", {kSize, kValue}};
      return {"__calltape_memory", {kValue, kSize, kCapture}};
  }
  return {};
}

std::string load_site_text(const Target& target, const FunctionModel& function, const Site& site,
                           const AsmSyntax& syntax, std::string_view output) {
  const std::string address = syntax.label("hook");
  std::string text = syntax.literal(target.processor->load_site);
  text = filled_in(text, syntax.literal("{start}"), syntax.label("start"));
  text = filled_in(text, syntax.literal("{site}"), address);
  text = filled_in(text, syntax.literal("{register}"), output);
  return text + "\n" + site_record_text(target, function, site, syntax, {address, "."});
}

std::string aarch64_call_text(const Target& target, const FunctionModel& function, const Site& site,
                              const AsmSyntax& syntax) {
  const std::string end = syntax.label("end");
  return "bl " + std::string(hook_call(target, site).routine) + "\n" + end + ":\n" +
         site_record_text(target, function, site, syntax, {end, end + "-4"});
}

std::string traced_marker(std::string_view name) { return "__calltape_traced_" + name_hash(name); }

// Absolute, so that no debugger takes it for the function's name. Weak, since each copy of an inline function
// has one.
std::string traced_marker_text(std::string_view name) {
  return "\t.weak " + traced_marker(name) + "\n\t.set " + traced_marker(name) + ",1\n";
}

}  // namespace calltape::instrument
