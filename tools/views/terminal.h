// Standard output and standard error of the commands: text, colour, warnings and errors.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tools/calls/measured_time.h"
#include "tools/text/quantities.h"

namespace calltape {

// Ends the tool with status 2 and a pointer to the command's help.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Nobody reads the output any more, as after `| head`. That is no error.
struct OutputClosed : std::exception {};

// Writes to standard output. Throws OutputClosed, or std::runtime_error if the write fails.
void write_output(std::string_view text);

// Writes and empties `text` once it is large enough to be worth a system call.
void write_output_if_full(std::string& text);

// One line on standard error. The text may hold any bytes.
void print_warning(std::string_view sentence);
// The same for a message that may have several lines.
void print_error(std::string_view message);

// Whether the descriptor is a terminal that understands escape sequences.
bool is_capable_terminal(int descriptor);

enum class ColorMode : uint8_t { kAuto, kAlways, kNever };
enum class Style : uint8_t { kPlain, kHeading, kFaint, kIndirect, kRepeat, kSlow, kVerySlow, kAlarm };

// Appends text with colour, if that is wanted on standard output.
class Painter {
 public:
  static constexpr size_t kTimeWidth = 9;

  explicit Painter(ColorMode mode);

  // What goes before and after text of this style. Both may be empty.
  [[nodiscard]] std::pair<std::string_view, std::string_view> escapes(Style style) const;
  void paint(std::string& out, Style style, std::string_view text) const;
  // Right-aligned in `width` columns.
  void cell(std::string& out, Style style, std::string_view text, size_t width) const;
  // Right-aligned in kTimeWidth columns, and coloured by its size.
  void time_cell(std::string& out, MeasuredTime time) const;

 private:
  bool colored_;
};

}  // namespace calltape
