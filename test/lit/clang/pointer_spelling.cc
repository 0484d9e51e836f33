// How the front end names pointers in C++, and the files of sites and functions.
//
// RUN: rm -rf %t && mkdir %t && cd %t && cp %s relative.cc
// RUN: %cxx relative.cc -o program && %trace ./program | FileCheck %s -DFILE=relative.cc
// RUN: %cxx %t/relative.cc -o program && %trace ./program | FileCheck %s -DFILE=%t/relative.cc
// RUN: %cxx -g -gno-column-info -ffile-prefix-map=%t=/source %t/relative.cc -o program
// RUN: %trace ./program | FileCheck %s -DFILE=/source/relative.cc

#include <array>

using Callback = int (*)();

static int target() { return 0; }

struct Widget {
  int method() const;
  // CHECK-DAG: via on_click at [[FILE]]:[[@LINE+1]]
  int click() const { return on_click(); }
  Callback on_click = target;
  union {
    Callback in_union = target;
  };
};
int Widget::method() const { return 0; }

struct Left {
  virtual int size() const { return 0; }
};
namespace shapes {
template <typename Element>
struct Right {
  virtual int size() const { return 0; }
};
}  // namespace shapes

// CHECK-DAG: via Left::size at [[FILE]]:[[@LINE+4]]
// CHECK-DAG: via shapes::Right::size at [[FILE]]:[[@LINE+3]]
template <typename Sized>
int size_of(const Sized& sized) {
  return sized.size();
}

static Callback find_callback() { return target; }

int main() {
  const Widget widget;
  const std::array<Callback, 1> table = {target};
  int (Widget::*member)() const = &Widget::method;
  // CHECK-DAG: via captured at [[FILE]]:[[@LINE+1]]
  const auto lambda = [captured = find_callback()] { return captured(); };
  int sum = widget.click() + size_of(Left()) + size_of(shapes::Right<std::array<int, 1>>()) + lambda();
  sum += widget.in_union();   // CHECK-DAG: via widget.in_union at [[FILE]]:[[@LINE]]
  sum += table[0]();          // CHECK-DAG: via table[] at [[FILE]]:[[@LINE]]
  sum += (widget.*member)();  // CHECK-DAG: via member at [[FILE]]:[[@LINE]]
  sum += find_callback()();   // CHECK-DAG: via find_callback() at [[FILE]]:[[@LINE]]
  return sum;
}
