#include <memory>

#include "tools/text/call_wording.h"
#include "tools/text/value_text.h"
#include "tools/views/endings.h"
#include "tools/views/stack.h"

namespace calltape {
namespace {

class JsonStacks final : public StackPrinter {
 public:
  explicit JsonStacks(const Query& query) : query_(query) {
    json_.begin_object();
    json_.begin_array("threads");
  }

  void add_thread(const ShownThread& shown) override {
    const KnownThread& thread = shown.known;
    const ThreadStack& stack = shown.stack;
    json_.begin_row();
    json_.field("pid", query_.catalog().processes[shown.process].pid);
    json_.field("tid", thread.tid);
    json_.field("thread_name", thread.name);
    json_.field("crashed", shown.crashed);
    if (thread.saved != nullptr && thread.saved->facts.has_fault_address())
      json_.field("fault_address", thread.saved->facts.fault_address());
    json_.field("complete", stack.why_incomplete.empty());
    if (!stack.why_incomplete.empty()) json_.field("why_incomplete", stack.why_incomplete);
    json_.begin_array("frames");
    for (const StackFrame& frame : stack.frames) write_frame(frame);
    json_.end_array();
    json_.field("last_calls_came_later", shown.calls_came_later());
    json_.begin_array("last_calls");
    for (const SeenCall& seen : shown.last_calls) write_last_call(seen);
    json_.end_array();
    json_.end_object();
  }

  void finish(const std::vector<std::string>& binary_problems) override {
    json_.end_array();
    write_processes(query_, json_);
    json_.field("binary_problems", binary_problems);
    query_.finish_json(json_, out_);
  }

 private:
  void write_frame(const StackFrame& frame) {
    const FrameName& name = *frame.name;
    json_.begin_row();
    json_.field("name", name_or_address(name));
    json_.field("method", unwind::method_name(frame.method));
    json_.field("full_name", name.full_name);
    json_.field("file", name.file);
    json_.field("line", name.line);
    json_.field("traced", name.function != kNone);
    if (!name.binary.empty()) json_.field("binary", name.binary);
    if (name.address) json_.field("address", name.address);
    if (name.line_is_start) json_.field("line_is_start", true);
    if (name.inlined) json_.field("inlined", true);
    if (frame.left_by_tail_call) json_.field("left_by_tail_call", true);
    if (frame.may_not_have_begun) json_.field("may_not_have_begun", true);
    if (frame.after_gap) json_.field("after_gap", true);
    if (frame.called_as != kNone) json_.field("called_as", query_.names().name(frame.called_as));
    if (frame.call != nullptr && frame.call->values != nullptr)
      write_call_values(json_, arguments_of(*frame.call->values));
    json_.end_object();
    write_output_if_full(out_);
  }

  void write_last_call(const SeenCall& seen) {
    const Call& call = seen.call;
    json_.begin_row();
    query_.write_function(json_, call.function);
    json_.field("depth", call.depth);
    json_.field("count", seen.count);
    json_.field("begin_ns", call.begin_ns);
    json_.field("open", seen.open);
    if (!seen.open) {
      json_.field("duration_ns", call.end_ns - call.begin_ns);
      json_.field("estimated", call.estimated);
      json_.field("end", wording_of(call.end).json);
    }
    if (call.values != nullptr)
      write_call_values(json_, seen.open ? arguments_of(*call.values) : *call.values);
    json_.end_object();
  }

  const Query& query_;
  std::string out_;
  JsonWriter json_{out_};
};

}  // namespace

std::unique_ptr<StackPrinter> make_json_stack_printer(const Query& query) {
  return std::make_unique<JsonStacks>(query);
}

}  // namespace calltape
