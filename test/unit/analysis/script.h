// Call streams written as short scripts, so that tests need no tape.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// A script is a list of steps, separated by spaces:
//   f(      f is called; with a prefix: `>f(` tail-called, `^f(` began before the tape, `*f(` through site 0,
//           `+f(` resumes the oldest suspended call of f
//   )       it returns; with a suffix: `)~` estimated, `)!` thrown, `)s` suspended, `)u` unfinished
//   f       short for `f( 1 )`
//   12      12 ns pass
//   -f      the oldest suspended call of f is abandoned
//   @1      the next steps are on thread 1, which has id 101 and name `thread-1`
//   .       the thread ends
//   %5      the thread waits 5 ns for the recorder
//   #7      7 events are lost
//   =7      the open call has the argument id=7
//   :a      a mark with the text a
// Functions whose names start with `lib` are library code, and with `ext` also untraced.
class Script {
 public:
  explicit Script(std::string_view text);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] std::string name(FunctionId function) const;  // `-` for kNone.
  FunctionId function(const std::string& name);               // Adds it if it is new.
  void play(CallSink& sink);

 private:
  struct Playback;

  void open(Playback& playback, const std::string& step);
  static void close(Playback& playback, const std::string& step);

  std::vector<std::string> steps_;
  Catalog catalog_;
  std::map<std::string, FunctionId> ids_;
};

// `text`, `count` times, with spaces between.
std::string repeat(std::string_view text, size_t count);

}  // namespace calltape
