#include <algorithm>
#include <span>

#include "tools/views/diff.h"

namespace calltape {
namespace {

class JsonDiff {
 public:
  JsonDiff(const TapeComparison& diff, size_t top) : diff_(diff), top_(top), json_(out_) {}

  void write(const std::vector<DiffCheck>& checks) {
    const RunDiff& runs = diff_.runs;
    json_.begin_object();
    write_side("a", 0);
    write_side("b", 1);
    write_edges("new_edges", runs.new_edges);
    write_edges("lost_edges", runs.lost_edges);
    write_rows(json_, "retargeted", top_of(runs.retargeted), [this](const Retargeting& pointer) {
      write_name("caller", pointer.caller);
      write_site(pointer.site);
      write_edges("lost", pointer.lost);
      write_edges("gained", pointer.gained);
    });
    json_.field("unsteady_edges", runs.unsteady_edges);
    write_changes("counts", runs.counts, "");
    write_changes("times", runs.times, "_ns");
    write_changes("doubtful_times", runs.doubtful_times, "_ns");
    if (runs.all_cpu) write_changes("cpu_times", runs.cpu_times, "_ns");
    json_.field("noise_ns", runs.all_time.noise);
    write_sequences();
    write_rows(json_, "checks", checks, [this](const DiffCheck& check) {
      json_.field("check", check.text);
      json_.field("failed", check.fails(diff_.runs, diff_.sequences));
    });
    json_.field("lost_events", lost_events_);
    json_.field("whole", diff_.is_whole());
    json_.field("problems", diff_.problems());
    json_.end_object();
    write_output(out_ += '\n');
  }

 private:
  template <typename Item>
  [[nodiscard]] std::span<const Item> top_of(const std::vector<Item>& items) const {
    return std::span(items).first(std::min(items.size(), top_));
  }

  void begin_object(std::string_view key) {
    json_.key(key);
    json_.begin_object();
  }

  void write_name(FunctionKey key) {
    if (key == kNone) return json_.value(std::nullopt);
    const auto [query, id] = diff_.function(key);
    json_.value(query.names().name(id));
  }

  void write_name(std::string_view field, FunctionKey key) {
    json_.key(field);
    write_name(key);
  }

  void write_side(std::string_view key, size_t side) {
    begin_object(key);
    write_rows(json_, "tapes", diff_.sides[side].tapes, [this](const TapeComparison::Tape& tape) {
      json_.field("path", tape.path);
      json_.field("lost_events", tape.lost_events);
      json_.field("whole", tape.whole);
      lost_events_ += tape.lost_events;
    });
    json_.field("calls", side == 0 ? diff_.runs.all_calls.before : diff_.runs.all_calls.after);
    json_.field("time_ns", side == 0 ? diff_.runs.all_time.before : diff_.runs.all_time.after);
    if (const std::optional<Change>& cpu = diff_.runs.all_cpu)
      json_.field("cpu_ns", side == 0 ? cpu->before : cpu->after);
    json_.field("repeatable", diff_.sides[side].repeatable);
    json_.end_object();
  }

  void write_site(const CallSite* site) {
    if (site == nullptr) return;
    begin_object("site");
    json_.field("file", site->file);
    json_.field("line", site->line);
    json_.field("via", site->via);
    json_.end_object();
  }

  void write_edges(std::string_view key, const std::vector<EdgeChange>& edges) {
    write_rows(json_, key, top_of(edges), [this](const EdgeChange& edge) {
      write_name("caller", edge.caller);
      write_name("callee", edge.callee);
      json_.field("calls", edge.calls);
      write_site(edge.site);
    });
  }

  void write_changes(std::string_view key, const std::vector<Change>& changes, const std::string& unit) {
    write_rows(json_, key, top_of(changes), [&](const Change& change) {
      const auto [query, id] = diff_.function(change.function);
      query.write_function(json_, id);
      json_.field("a" + unit, change.before);
      json_.field("b" + unit, change.after);
      json_.field("noise" + unit, change.noise);
      json_.field("estimated", change.estimated);
    });
  }

  void write_way(std::string_view key, size_t side, const Parting::Side& way) {
    begin_object(key);
    diff_.first(side).write_thread(json_, way.thread);
    write_name("next", way.next);
    json_.field("returns", way.returns);
    json_.field("time_ns", way.time_ns);
    json_.end_object();
  }

  void write_sequences() {
    const SequenceDiff& sequences = diff_.sequences;
    json_.field("equal_threads", sequences.equal_threads);
    json_.field("differing_threads", sequences.differing_threads);
    write_rows(json_, "partings", top_of(sequences.partings), [this](const Parting& parting) {
      json_.field("common_calls", parting.common_calls);
      json_.begin_array("stack");
      std::for_each(parting.stack.rbegin(), parting.stack.rend(),
                    [this](FunctionKey key) { write_name(key); });
      json_.end_array();
      json_.field("at_gap", parting.at_gap);
      write_way("a", 0, parting.before);
      write_way("b", 1, parting.after);
    });
    write_rows(json_, "threads_only_in_a", top_of(sequences.only_before),
               [this](ThreadId id) { diff_.first(0).write_thread(json_, id); });
    write_rows(json_, "threads_only_in_b", top_of(sequences.only_after),
               [this](ThreadId id) { diff_.first(1).write_thread(json_, id); });
  }

  const TapeComparison& diff_;
  size_t top_;
  std::string out_;
  JsonWriter json_;
  uint64_t lost_events_ = 0;
};

}  // namespace

void write_diff(const TapeComparison& diff, size_t top, const std::vector<DiffCheck>& checks) {
  JsonDiff(diff, top).write(checks);
}

}  // namespace calltape
