// What every view starts from: open tapes, names, filters, and the duty to say what is wrong with them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/analysis/cpu_time.h"
#include "tools/calls/trace.h"
#include "tools/filter/selection.h"
#include "tools/text/display_names.h"
#include "tools/text/json_writer.h"
#include "tools/views/terminal.h"
#include "tools/views/view_options.h"

namespace calltape {

class Query {
 public:
  // Whoever makes one must show its problems().
  Query(const ViewOptions& options, Untraced untraced);

  // Runs `view`, then warns of loss, damage and filters that selected nothing. `untraced` is what the view
  // shows without --library-calls.
  static void run(const ViewOptions& options, Untraced untraced, const std::function<void(Query&)>& view);

  [[nodiscard]] const Catalog& catalog() const { return trace_.catalog(); }
  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] const DisplayNames& names() const { return names_; }
  [[nodiscard]] const Painter& painter() const { return painter_; }
  [[nodiscard]] const Selection& selection() const { return selection_; }

  // Streams the calls that pass the filters. `options` may name another sink or the threads that are wanted.
  void read(CallSink& sink, bool show_progress = true, ReadOptions options = {});
  void read_unfiltered(CallSink& sink) { read_trace(sink, true, {}); }

  // Sentences on loss, damage and filters that selected nothing. Call it after reading.
  [[nodiscard]] std::vector<std::string> problems() const;

  // Adds the keys on loss and damage, ends the outermost object and writes `out`. Call it after reading.
  void finish_json(JsonWriter& json, std::string& out) const;

  // Keys that several views share.
  void write_function(JsonWriter& json, FunctionId id) const;
  void write_site(JsonWriter& json, CallSiteId id) const;
  void write_samples(JsonWriter& json,
                     const CpuTotals& totals) const;  // Nothing if the tape was not sampled.
  void write_thread(JsonWriter& json, ThreadId id) const;

  // Printable phrases that several views share.
  [[nodiscard]] std::string describe_site(CallSiteId id) const;  // `via ifp->if_output at ip.c:12`
  [[nodiscard]] std::string describe_thread(ThreadId id) const;  // `thread 12 "worker" of process 10`
  void print_place(std::string& out, FunctionId id) const;       // Appends `  ip.c:10` or `  (untraced)`.

 private:
  void read_trace(CallSink& sink, bool show_progress, ReadOptions options);

  bool library_calls_;
  Trace trace_;
  DisplayNames names_;
  Selection selection_;
  Painter painter_;
  bool read_to_end_ = false;
  bool read_samples_ = false;
};

}  // namespace calltape
