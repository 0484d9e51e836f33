#include "instrument/names.h"

#include <gtest/gtest.h>

namespace calltape::instrument {
namespace {

TEST(Demangle, ExpandsCppNames) {
  EXPECT_EQ(demangle("_ZN3net5Queue4pushEi"), "net::Queue::push(int)");
  EXPECT_EQ(demangle("_Z5parsev.resume"), "parse() [clone .resume]");
}

TEST(Demangle, LeavesOtherNamesAlone) {
  for (const char* name : {"f", "i", "Ss", "main", "", "_Z", "_Znot_mangled", "main._omp_fn.0", "a b"}) {
    EXPECT_EQ(demangle(name), name);
  }
}

TEST(ShortName, LeavesCNamesAlone) {
  for (const char* name : {"main", "", "operator", "operator_table", "my_operator", "main._omp_fn.0"}) {
    EXPECT_EQ(short_name(name), name);
  }
}

TEST(ShortName, DropsParametersAndQualifiers) {
  EXPECT_EQ(short_name("net::Queue::push(int, void (*)(int)) const &&"), "net::Queue::push");
  EXPECT_EQ(short_name("Box<int>::~Box()"), "Box::~Box");
  EXPECT_EQ(short_name("X* J::create<std::vector<int, A<int> >>()"), "J::create");
}

TEST(ShortName, DropsReturnTypesAndTemplateArguments) {
  EXPECT_EQ(short_name("unsigned long const& std::max<unsigned long>(unsigned long const&)"), "std::max");
  EXPECT_EQ(short_name("std::vector<int, std::allocator<int> > A<B<int> >::f<void (int)>(int)"), "A::f");
  EXPECT_EQ(short_name("decltype ({parm#1}->size()) length<Text*>(Text*)"), "length");
  EXPECT_EQ(short_name("decltype(auto) get<0>()"), "get");
  EXPECT_EQ(short_name("void call<&(A::operator<(int))>()"), "call");
  EXPECT_EQ(short_name("f(int)::Local make<int>()"), "make");
}

TEST(ShortName, SurvivesComparisonsInTemplateArguments) {
  EXPECT_EQ(short_name("std::enable_if<(3)<(4), void>::type f<3>()"), "f");
  EXPECT_EQ(short_name("std::enable_if<((3)>(4)), void>::type f<3>()"), "f");
  EXPECT_EQ(short_name("std::enable_if<(3)>=(4), void>::type f<3>()"), "f");
  EXPECT_EQ(short_name("std::enable_if<Size<int>::value<(4), void>::type f<int>()"), "f");
}

TEST(ShortName, FindsTheNameInsideItsReturnType) {
  EXPECT_EQ(short_name(demangle("_Z4pickIiEPFvcET_")), "pick");
  EXPECT_EQ(short_name("void (*(*pick<int>(int))(char))(long)"), "pick");
  EXPECT_EQ(short_name("int (&ns::row<3>()) [3]"), "ns::row");
  EXPECT_EQ(short_name("int (Shape::*member<int>())() const"), "member");
}

TEST(ShortName, KeepsOperators) {
  EXPECT_EQ(short_name("A::operator()(int) const"), "A::operator()");
  EXPECT_EQ(short_name("A::operator[](int)"), "A::operator[]");
  EXPECT_EQ(short_name("A::operator->()"), "A::operator->");
  EXPECT_EQ(short_name("A::operator*() const"), "A::operator*");
  EXPECT_EQ(short_name("operator<=>(A, A)"), "operator<=>");
  EXPECT_EQ(short_name("bool operator< <int>(A<int>, A<int>)"), "operator<");
  EXPECT_EQ(short_name("Out& std::operator<< <char>(Out&, char)"), "std::operator<<");
  EXPECT_EQ(short_name("In& operator>><int>(In&, int&)"), "operator>>");
  EXPECT_EQ(short_name("operator new[](unsigned long)"), "operator new[]");
  EXPECT_EQ(short_name("operator delete(void*)"), "operator delete");
  EXPECT_EQ(short_name(demangle("_Zli3_kmy")), "operator\"\" _km");
}

TEST(ShortName, KeepsTheTypeOfAConversion) {
  EXPECT_EQ(short_name("A::operator char const*() const"), "A::operator char const*");
  EXPECT_EQ(short_name("A::operator std::vector<int, std::allocator<int> >()"), "A::operator std::vector");
  EXPECT_EQ(short_name("A::operator void (*)(int)() const"), "A::operator void (*)(int)");
}

TEST(ShortName, DropsAnonymousNamespacesAndAbiTags) {
  EXPECT_EQ(short_name(demangle("_ZN12_GLOBAL__N_16helperEi")), "helper");
  EXPECT_EQ(short_name("(anonymous namespace)::T ns::(anonymous namespace)::f<int>()"), "ns::f");
  EXPECT_EQ(short_name(demangle("_ZN1A4nameB5cxx11Ev")), "A::name");
}

TEST(ShortName, NamesLambdasAndLocalClassesByTheirFunction) {
  EXPECT_EQ(short_name(demangle("_ZZ4mainENKUliE_clEi")), "main::{lambda#1}::operator()");
  EXPECT_EQ(short_name("auto f(int)::{lambda(auto:1)#2}::operator()<int>(int) const"),
            "f::{lambda#2}::operator()");
  EXPECT_EQ(short_name("main::$_0::operator()() const"), "main::$_0::operator()");
  EXPECT_EQ(short_name("A::f(int) const::Local::g()"), "A::f::Local::g");
  EXPECT_EQ(short_name("A::{unnamed type#1}::g()"), "A::{unnamed type#1}::g");
}

TEST(ShortName, KeepsWhatTellsAPartFromItsFunction) {
  EXPECT_EQ(short_name("parse(int) [clone .resume]"), "parse.resume");
  EXPECT_EQ(short_name("sum(int) [clone ._omp_fn.0]"), "sum._omp_fn.0");
  EXPECT_EQ(short_name("non-virtual thunk to A::f()"), "non-virtual thunk to A::f");
  EXPECT_EQ(short_name("TLS init function for ns::x"), "TLS init function for ns::x");
}

TEST(ShortName, GivesSomethingForEveryPieceOfAName) {
  const std::string_view name = "void (*A<(1)<(2)>::{lambda(int)#1}::operator()[abi:x]<int>())() [clone .a]";
  for (size_t start = 0; start < name.size(); ++start) {
    for (size_t length = 1; start + length <= name.size(); ++length) {
      EXPECT_FALSE(short_name(name.substr(start, length)).empty()) << name.substr(start, length);
    }
  }
}

TEST(Matches, TriesTheFullAndTheShortName) {
  const std::string_view name = "void net::Queue<int>::push<long>(long)";
  EXPECT_TRUE(matches("net::Queue::push", name, "queue.h"));
  EXPECT_TRUE(matches("net::*", name, "queue.h"));
  EXPECT_TRUE(matches("*(long)", name, "queue.h"));
  EXPECT_FALSE(matches("push", name, "queue.h"));
  EXPECT_FALSE(matches("queue.h", name, "queue.h"));
}

TEST(Matches, TakesBracketsAsASetOrLiterally) {
  EXPECT_TRUE(matches("ip[46]_input", "ip6_input", ""));
  EXPECT_TRUE(matches("A::operator[]", "A::operator[](int)", ""));
  EXPECT_TRUE(matches("name[abi:cxx11]()", "name[abi:cxx11]()", ""));
}

TEST(Matches, TriesEachTailOfThePath) {
  for (const char* pattern : {"file:ip.c", "file:net/*.c", "file:/src/net/ip.c", "file:src/*"}) {
    EXPECT_TRUE(matches(pattern, "f", "/src/net/ip.c")) << pattern;
  }
  for (const char* pattern : {"file:p.c", "file:net", "file:f"}) {
    EXPECT_FALSE(matches(pattern, "f", "/src/net/ip.c")) << pattern;
  }
  EXPECT_FALSE(matches("file:*", "f", ""));
}

}  // namespace
}  // namespace calltape::instrument
