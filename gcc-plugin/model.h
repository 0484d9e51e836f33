// Describes an optimised function to the planner, and remembers where each part of the description is.
#pragma once

#include "gcc-plugin/gcc.h"
#include "gcc-plugin/marks.h"
#include "instrument/plan.h"

namespace calltape::gcc_plugin {

// The statements of one Operation. A landing pad that is only a label has none.
struct Anchor {
  gimple* first = nullptr;
  gimple* last = nullptr;
  std::string symbol;       // See CallDescription.
  tree length = NULL_TREE;  // See CallDescription.
};

struct BlockAnchors {
  basic_block block = nullptr;
  std::vector<Anchor> operations;
};

// `blocks` runs parallel to `function.blocks`.
struct Model {
  instrument::FunctionModel function;
  std::vector<BlockAnchors> blocks;
};

// Describes the current function. If that is traced, it also takes the tail flag off each call after which a
// hook has to run.
Model build_model(const TraceMark& mark);

}  // namespace calltape::gcc_plugin
