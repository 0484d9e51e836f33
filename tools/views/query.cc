#include "tools/views/query.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/filter/filter.h"
#include "tools/record/record.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/views/progress_bar.h"

namespace calltape {

namespace {

// A wrong command line is reported before any tape is read.
std::vector<std::string> checked_tapes(const ViewOptions& options) {
  try {
    for (const std::string& text : options.filters.value_tests) std::ignore = ValueCondition(text);
  } catch (const std::runtime_error& error) {
    throw UsageError(std::string("--where: ") + error.what());
  }
  return options.tapes.empty() ? std::vector{RecordOptions().output} : options.tapes;
}

}  // namespace

Query::Query(const ViewOptions& options, Untraced untraced)
    : library_calls_(options.library_calls),
      trace_(checked_tapes(options)),
      names_(catalog().functions, options.full_names ? NameStyle::kFull : NameStyle::kShort),
      selection_(catalog(), names_, options.filters, options.library_calls ? Untraced::kAll : untraced),
      painter_(options.color) {}

void Query::read_trace(CallSink& sink, bool show_progress, ReadOptions options) {
  ProgressBar bar;
  options.library_calls = library_calls_;
  if (show_progress) options.progress = [&bar](double share_done) { bar.update(share_done); };
  trace_.read(sink, std::move(options));
}

void Query::read(CallSink& sink, bool show_progress, ReadOptions options) {
  if (selection_.options().keeps_everything()) {
    read_trace(sink, show_progress, std::move(options));
  } else {
    if (selection_.must_test_values())
      selection_.test_values([&](CallSink& tester) { read_trace(tester, show_progress, {}); });
    // The calls that passed are known by their serials.
    if (!selection_.options().value_tests.empty()) options.wants_thread = nullptr;
    // A filter notes in its selection what it sees, so two cannot share one.
    std::optional<Selection> other_selection;
    std::optional<Filter> other_filter;
    if (options.other_sink != nullptr)
      options.other_sink =
          &other_filter.emplace(catalog(), other_selection.emplace(selection_), *options.other_sink);
    Filter filter(catalog(), selection_, sink);
    read_trace(filter, show_progress, std::move(options));
  }
  read_to_end_ = true;
  read_samples_ |= sink.takes_samples();
}

std::vector<std::string> Query::problems() const {
  std::vector<std::string> sentences = catalog().problems;
  if (read_samples_) std::ranges::move(sampling_problems(catalog().sampling), std::back_inserter(sentences));
  if (read_to_end_) std::ranges::move(selection_.complaints(), std::back_inserter(sentences));
  return sentences;
}

void Query::run(const ViewOptions& options, Untraced untraced, const std::function<void(Query&)>& view) {
  Query query(options, untraced);
  try {
    view(query);
  } catch (const OutputClosed&) {
    // The warnings also hold for the part that `head` took.
    std::ranges::for_each(query.problems(), print_warning);
    throw;
  }
  std::ranges::for_each(query.problems(), print_warning);
}

void Query::finish_json(JsonWriter& json, std::string& out) const {
  json.field("duration_ns", catalog().duration_ns);
  json.field("lost_events", catalog().lost_events);
  json.field("damaged", catalog().damaged);
  json.field("switched_off", catalog().switched_off);
  json.field("some_functions_off", catalog().some_functions_off);
  json.field("problems", problems());
  json.end_object();
  out += '\n';
  write_output(out);
}

void Query::write_function(JsonWriter& json, FunctionId id) const {
  const Function& function = catalog().functions[id];
  json.field("name", names_.name(id));
  json.field("full_name", function.name);
  json.field("file", function.file);
  json.field("line", function.line);
  json.field("traced", function.traced);
}

void Query::write_site(JsonWriter& json, CallSiteId id) const {
  const CallSite& site = catalog().call_sites[id];
  json.key("site");
  json.begin_object();
  json.field("file", site.file);
  json.field("line", site.line);
  json.field("via", site.via);
  json.field("callback", site.callback);
  json.end_object();
}

void Query::write_samples(JsonWriter& json, const CpuTotals& totals) const {
  const Sampling& sampling = catalog().sampling;
  if (sampling.period_ns == 0) return;
  json.key("samples");
  json.begin_object();
  json.field("count", totals.samples);
  json.field("cpu_ns", totals.cpu_ns);
  json.field("hooks_ns", totals.hooks_ns);
  json.field("period_ns", sampling.period_ns);
  json.field("sees_kernel", sampling.sees_kernel);
  json.field("lost", sampling.lost);
  json.field("on_cpu_ns", sampling.on_cpu_ns);
  json.field("sampled_ns", sampling.sampled_ns);
  json.field("other_programs_ns", sampling.other_programs_ns);
  json.end_object();
}

void Query::write_thread(JsonWriter& json, ThreadId id) const {
  const Thread& thread = catalog().threads[id];
  json.field("pid", catalog().processes[thread.process].pid);
  json.field("tid", thread.tid);
  json.field("thread_name", thread.name);
}

std::string Query::describe_site(CallSiteId id) const {
  return "via " + call_site_text(catalog().call_sites[id]);
}

std::string Query::describe_thread(ThreadId id) const {
  const Thread& thread = catalog().threads[id];
  std::string text = fmt::format("thread {}", thread.tid);
  if (!thread.name.empty()) text += fmt::format(" \"{}\"", printable(thread.name));
  if (catalog().processes.size() > 1)
    text += fmt::format(" of process {}", catalog().processes[thread.process].pid);
  return text;
}

void Query::print_place(std::string& out, FunctionId id) const {
  const Function& function = catalog().functions[id];
  const std::string place = function.traced ? short_location(function.file, function.line) : "(untraced)";
  if (!place.empty()) painter_.paint(out, Style::kFaint, "  " + place);
}

}  // namespace calltape
