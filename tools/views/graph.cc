// `calltape graph`: each function with its callers and callees, and each indirect site with its targets.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "tools/analysis/call_graph.h"
#include "tools/text/estimate_legend.h"
#include "tools/text/quantities.h"
#include "tools/views/query.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

struct Node {
  FunctionId function = kNone;
  bool entered = false;  // False for a caller that the filters leave out.
  uint64_t calls = 0;
  TimeSum total;
  std::vector<const Edge*> callers;
  std::vector<const Edge*> callees;  // Direct calls first, then site by site.
};

// The functions at either end of an edge, the longest first. (`~` makes a sort key descend.)
std::vector<Node> nodes_of(const Query& query, const std::vector<Edge>& edges) {
  std::vector<Node> nodes(query.catalog().functions.size());
  for (const Edge& edge : edges) {
    Node& callee = nodes[edge.callee];
    callee.function = edge.callee;
    callee.entered = true;
    callee.calls += edge.calls;
    callee.total.add(edge.time);
    if (edge.calls == 0) continue;
    callee.callers.push_back(&edge);
    if (edge.caller == kNone) continue;
    nodes[edge.caller].function = edge.caller;
    nodes[edge.caller].callees.push_back(&edge);
  }
  std::erase_if(nodes, [](const Node& node) { return node.function == kNone; });
  std::ranges::sort(nodes, {}, [](const Node& node) { return std::pair(~node.total.ns, node.function); });
  for (Node& node : nodes) {
    std::ranges::sort(node.callers, {}, [](const Edge* edge) { return std::pair(~edge->calls, edge); });
    std::ranges::sort(node.callees, {}, [&](const Edge* edge) {
      const bool direct = edge->site == kNone;
      return std::tuple(!direct, direct ? 0 : query.catalog().call_sites[edge->site].line, edge->site,
                        ~edge->calls, edge);
    });
  }
  return nodes;
}

void write_edge(const Query& query, const Edge& edge, JsonWriter& json) {
  json.begin_row();
  json.key("caller");
  edge.caller == kNone ? json.value(std::nullopt) : json.value(query.names().name(edge.caller));
  json.field("callee", query.names().name(edge.callee));
  json.field("calls", edge.calls);
  json.field("kind", edge.site == kNone ? "direct" : "indirect");
  if (edge.site != kNone) query.write_site(json, edge.site);
  json.field("total_ns", edge.time.ns);
  json.field("estimated", edge.time.value().estimated);
  json.field("caller_id", edge.caller == kNone ? std::nullopt : std::optional(edge.caller));
  json.field("callee_id", edge.callee);
  json.end_object();
}

void write_json(const Query& query, const std::vector<Node>& nodes) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  json.begin_array("edges");
  for (const Node& node : nodes) {
    for (const Edge* edge : node.callers) {
      write_edge(query, *edge, json);
      write_output_if_full(out);
    }
  }
  json.end_array();
  json.begin_array("functions");
  for (const Node& node : nodes) {
    json.begin_row();
    json.field("id", node.function);
    query.write_function(json, node.function);
    json.end_object();
    write_output_if_full(out);
  }
  json.end_array();
  query.finish_json(json, out);
}

class TextGraph {
 public:
  explicit TextGraph(const Query& query) : query_(query), painter_(query.painter()) {}

  void print(const std::vector<Node>& nodes) {
    uint64_t most_calls = 0;
    for (const Node& node : nodes) most_calls = std::max(most_calls, node.calls);
    calls_width_ = format_count(most_calls).size() + 4;
    for (const Node& node : nodes) {
      if (node.entered) print_node(node);
    }
    if (nodes.empty()) out_ += "No calls.\n";
    if (any_estimate_) painter_.paint(out_, Style::kFaint, estimate_legend(query_.catalog()));
    write_output(out_);
  }

 private:
  void print_node(const Node& node) {
    painter_.paint(out_, Style::kHeading, query_.names().label(node.function));
    out_ += fmt::format("  {}, {}", count_of(node.calls, "call"), format_time(node.total.value()));
    query_.print_place(out_, node.function);
    out_ += '\n';

    if (!node.callers.empty()) out_ += "  called by\n";
    for (const Edge* edge : node.callers) {
      print_numbers(*edge);
      if (edge->caller == kNone) {
        painter_.paint(out_, Style::kFaint, "(no known caller)");
      } else {
        out_ += query_.names().label(edge->caller);
      }
      if (edge->site != kNone)
        painter_.paint(out_, Style::kIndirect, "  " + query_.describe_site(edge->site));
      out_ += '\n';
    }

    const Edge* previous = nullptr;
    for (const Edge* edge : node.callees) {
      if (previous == nullptr || previous->site != edge->site) {
        out_ += "  calls";
        if (edge->site != kNone)
          painter_.paint(out_, Style::kIndirect, " " + query_.describe_site(edge->site));
        out_ += '\n';
      }
      previous = edge;
      print_numbers(*edge);
      out_ += query_.names().label(edge->callee);
      if (!query_.catalog().functions[edge->callee].traced)
        painter_.paint(out_, Style::kFaint, "  (untraced)");
      out_ += '\n';
    }
    out_ += '\n';
  }

  void print_numbers(const Edge& edge) {
    write_output_if_full(out_);
    painter_.cell(out_, Style::kPlain, format_count(edge.calls), calls_width_);
    out_ += ' ';
    if (edge.time.ns == 0) {
      painter_.cell(out_, Style::kFaint, "-", Painter::kTimeWidth);
    } else {
      painter_.time_cell(out_, edge.time.value());
      any_estimate_ = any_estimate_ || edge.time.value().estimated;
    }
    out_ += "  ";
  }

  const Query& query_;
  const Painter& painter_;
  std::string out_;
  size_t calls_width_ = 0;
  bool any_estimate_ = false;
};

}  // namespace

void show_graph(const ViewOptions& options) {
  Query::run(options, Untraced::kIndirectTargets, [&](Query& query) {
    CallGraph graph(query.catalog());
    query.read(graph);
    const std::vector<Edge> edges = graph.finish();
    const std::vector<Node> nodes = nodes_of(query, edges);
    if (options.json) {
      write_json(query, nodes);
    } else {
      TextGraph(query).print(nodes);
    }
  });
}

}  // namespace calltape
