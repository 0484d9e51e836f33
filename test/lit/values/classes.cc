// Strings, references, methods, templates, lambdas and coroutines.
// RUN: %calltape cc --values file:classes.cc %plain_cxx -std=c++20 -Werror %if gcc %{-fchecking=2%} %s -o %t
// RUN: %record %t && %calltape replay %t.tape | FileCheck %s
#include <array>
#include <coroutine>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

enum class Mode : unsigned char { kRead = 1, kWrite = 200 };
struct Empty {};
struct Point {
  int x, y;
};
struct Person : Empty, Point {
  std::string name;
  std::string_view role;
};
struct Root {
  virtual ~Root() = default;
};
struct Counter : virtual Root {
  explicit Counter(int start) : count(start) {}
  int add(int step) { return count += step; }
  int count;
};
struct Timer : Counter {
  Timer() : Counter(30) {}
};
struct Task {
  struct promise_type {
    Task get_return_object() { return {5}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  int id;
};

// NOLINTBEGIN(performance-unnecessary-value-param,bugprone-return-const-ref-from-parameter)
std::string join(std::string first, const std::string& second, std::string_view third) {
  return first + second + std::string(third);
}
std::string_view first_two(const std::string_view& view, std::string& buffer, std::string&& moved) {
  return view.substr(0, 2);
}
const Point& pick(const Point& point, const int& number, int& output, Empty /*unnamed*/, Mode mode) {
  output = number;
  return point;
}
Person copy(const Person& person, Person other) {
  Person same = person;
  asm volatile("");  // A function that ends with a tail call has no result to show.
  return same;
}
// NOLINTEND(performance-unnecessary-value-param,bugprone-return-const-ref-from-parameter)
std::pair<int, double> from_library(std::array<short, 2> pair, const std::vector<int>& list) {
  return {1, 0.5};
}
void ignore(const Point& point, const std::string& text) {}
template <typename T>
T twice(T value) {
  return value + value;
}
Task start(int delay) { co_return; }

int main() {
  // CHECK: join(first="a", second="a text that needs the heap", third="!") = "aa text that needs the heap!"
  join("a", "a text that needs the heap", std::string_view("!?", 1));
  // CHECK: first_two(view="view", buffer="{{x+}}"..., moved="") = "vi"
  std::string buffer(100, 'x');
  first_two("view", buffer, {});
  // CHECK: pick(point={x=1, y=2}, number=3, output=0x{{[0-9a-f]+}}, {}, mode=kWrite) = {x=1, y=2}
  int output;
  pick({1, 2}, 3, output, {}, Mode::kWrite);
  // CHECK: copy(person={x=1, y=2, name="Ada", role="lead"}, other={x=3, y=4, name="Bo", role=""}) = {x=1, y=2, name="Ada", role="lead"}
  copy({{}, {1, 2}, "Ada", "lead"}, {{}, {3, 4}, "Bo", ""});
  // CHECK: from_library(pair={6, 7}, list=0x{{[0-9a-f]+}}) = {first=1, second=0.5}
  from_library({6, 7}, {});
  // CHECK: ignore(point=?, text=?)
  volatile long wild = 64;
  ignore(*reinterpret_cast<Point*>(wild), *reinterpret_cast<std::string*>(wild));
  // CHECK: Counter::Counter(this=[[THIS:0x[0-9a-f]+]], start=10)
  // CHECK: Counter::add(this=[[THIS]], step=5) = 15
  // CHECK: Counter::Counter(this=0x{{[0-9a-f]+}}, start=30)
  Counter(10).add(5);
  const Timer timer;
  // CHECK: twice{{.*}}(value=4) = 8
  // CHECK: twice{{.*}}(value=1.25) = 2.5
  twice(4);
  twice(1.25);
  // CHECK: operator()(this=0x{{[0-9a-f]+}}, second=2) = 0.5
  // CHECK: operator()(this=0x{{[0-9a-f]+}}, first=1) = 4
  const auto one = [&](int first) { return first + output; };
  const auto two = [](int second) { return 1.0 / second; };
  two(output - 1);
  one(1);
  // CHECK: start(delay=9) = {id=5}
  start(9);
}
