#include <gmock/gmock.h>

#include "tools/text/display_names.h"
#include "tools/text/near_names.h"

namespace calltape {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<Function> functions_named(const std::vector<std::string>& names) {
  std::vector<Function> functions;
  functions.reserve(names.size());
  for (const std::string& name : names) functions.push_back({.name = name, .file = ""});
  return functions;
}

std::vector<std::string> labels(const std::vector<Function>& functions, NameStyle style = NameStyle::kShort) {
  const DisplayNames names(functions, style);
  std::vector<std::string> result;
  result.reserve(functions.size());
  for (FunctionId id = 0; id < functions.size(); ++id) result.push_back(names.label(id));
  return result;
}

std::vector<std::string> shown(const std::vector<std::string>& names) {
  return labels(functions_named(names));
}

TEST(DisplayNames, AreShortUnlessAskedOtherwise) {
  const std::vector<Function> functions =
      functions_named({"t_leaf", "void net::Queue<int>::push<char>(char)"});
  EXPECT_THAT(labels(functions), ElementsAre("t_leaf", "net::Queue::push"));
  EXPECT_THAT(labels(functions, NameStyle::kFull), ElementsAre("t_leaf", functions[1].name));
}

TEST(DisplayNames, OverloadsGetParameters) {
  EXPECT_THAT(shown({"Box<int>::scale(int)", "Box<int>::scale(double)"}),
              ElementsAre("Box::scale(int)", "Box::scale(double)"));
  EXPECT_THAT(shown({"(anonymous namespace)::f(int)", "(anonymous namespace)::f()"}),
              ElementsAre("f(int)", "f()"));
  EXPECT_THAT(shown({"Box::at(int)", "Box::at(int) const"}),
              ElementsAre("Box::at(int)", "Box::at(int) const"));
}

TEST(DisplayNames, InstantiationsGetOnlyTheArgumentsThatDiffer) {
  EXPECT_THAT(shown({"int Json<long, bool>::get<int>(int)", "char* Json<long, bool>::get<char*>(int)"}),
              ElementsAre("Json::get<int>", "Json::get<char*>"));
  EXPECT_THAT(shown({"std::vector<int, std::allocator<int> >::clear()",
                     "std::vector<std::pair<A, B>, std::allocator<std::pair<A, B> > >::clear()"}),
              ElementsAre("std::vector<int, ...>::clear", "std::vector<std::pair<...>, ...>::clear"));
  EXPECT_THAT(shown({"f(A<B<int> >)", "f(A<C<int> >)", "f(D<int>)"}),
              ElementsAre("f(A<B<...> >)", "f(A<C<...> >)", "f(D<...>)"));
}

TEST(DisplayNames, OnlyThoseStillAlikeGetMore) {
  EXPECT_THAT(shown({"Q<A>::put(int)", "Q<A>::put(char)", "Q<B>::put(int)", "Q<C>::put(int)"}),
              ElementsAre("Q<A>::put(int)", "Q<A>::put(char)", "Q<B>::put", "Q<C>::put"));
}

TEST(DisplayNames, HandleOperatorsLambdasAndStrings) {
  EXPECT_THAT(shown({"bool operator< <A>(A, A)", "bool operator< <B>(B, B)"}),
              ElementsAre("operator< <A>", "operator< <B>"));
  EXPECT_THAT(
      shown({"run(int)::{lambda()#1}::operator()() const", "run(char)::{lambda()#1}::operator()() const"}),
      ElementsAre("run(int)::{lambda#1}::operator()", "run(char)::{lambda#1}::operator()"));
  EXPECT_THAT(
      shown({"f(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > const&)",
             "f(int)"}),
      ElementsAre("f(std::string const&)", "f(int)"));
}

TEST(DisplayNames, SkipAReturnTypeAroundTheName) {
  EXPECT_THAT(shown({"char (&f<A>(A)) [3]", "void (*f<B>(B))(int)"}), ElementsAre("f<A>", "f<B>"));
}

TEST(DisplayNames, FallBackToFullNames) {
  EXPECT_THAT(shown({"int f<int>()", "char f<int>()"}), ElementsAre("int f<int>()", "char f<int>()"));
}

TEST(DisplayNames, StaticNamesakesShareANameButNotALabel) {
  const std::vector<Function> functions = {
      {"init", "src/a.c", 1}, {"init", "src/b.c", 2}, {"init", "x/c.c", 3}, {"init", "y/c.c", 3}};
  EXPECT_THAT(labels(functions), ElementsAre("init [a.c]", "init [b.c]", "init [x/c.c:3]", "init [y/c.c:3]"));
  EXPECT_EQ(DisplayNames(functions, NameStyle::kShort).name(0), "init");
}

TEST(DisplayNames, LabelsArePrintable) { EXPECT_THAT(shown({"a\033b"}), ElementsAre(R"(a\x1bb)")); }

TEST(NearNames, FindTyposAndParts) {
  const std::vector<Function> functions =
      functions_named({"ip_input", "ip_output", "net::Queue::push(int)", "main"});
  EXPECT_THAT(near_names("ip_inptu", functions), ElementsAre("ip_input"));
  EXPECT_THAT(near_names("push", functions), ElementsAre("net::Queue::push"));
  EXPECT_THAT(near_names("queue*", functions), ElementsAre("net::Queue::push"));
  EXPECT_THAT(near_names("zebra", functions), IsEmpty());
}

}  // namespace
}  // namespace calltape
