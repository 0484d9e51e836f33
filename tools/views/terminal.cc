#include "tools/views/terminal.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "tools/text/safe_text.h"

namespace calltape {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string_view escape_sequence(Style style) {
  switch (style) {
    case Style::kPlain:
      return "";
    case Style::kHeading:
      return "\033[1m";
    case Style::kFaint:
      return "\033[2m";
    case Style::kIndirect:
      return "\033[36m";
    case Style::kRepeat:
      return "\033[35m";
    case Style::kSlow:
      return "\033[32m";
    case Style::kVerySlow:
      return "\033[33m";
    case Style::kAlarm:
      return "\033[1;31m";
  }
  return "";
}

}  // namespace

void write_output(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = STDOUT_FILENO, .events = POLLOUT, .revents = 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
  }
}

void write_output_if_full(std::string& text) {
  constexpr size_t kFull = size_t{64} * 1024;
  if (text.size() < kFull) return;
  write_output(text);
  text.clear();
}

void print_warning(std::string_view sentence) {
  std::fputs(fmt::format("calltape: {}\n", printable(sentence)).c_str(), stderr);
}

void print_error(std::string_view message) {
  std::string text = "calltape: ";
  while (!message.empty()) {
    const size_t length = std::min(message.find('\n'), message.size());
    text += printable(message.substr(0, length)) + '\n';
    message.remove_prefix(std::min(length + 1, message.size()));
  }
  std::fputs(text.c_str(), stderr);
}

bool is_capable_terminal(int descriptor) { return isatty(descriptor) == 1 && environment("TERM") != "dumb"; }

Painter::Painter(ColorMode mode)
    : colored_(mode == ColorMode::kAlways || (mode == ColorMode::kAuto && environment("NO_COLOR").empty() &&
                                              is_capable_terminal(STDOUT_FILENO))) {}

std::pair<std::string_view, std::string_view> Painter::escapes(Style style) const {
  if (!colored_ || style == Style::kPlain) return {};
  return {escape_sequence(style), "\033[0m"};
}

void Painter::paint(std::string& out, Style style, std::string_view text) const {
  const auto [before, after] = escapes(style);
  if (!text.empty()) out.append(before).append(text).append(after);
}

void Painter::cell(std::string& out, Style style, std::string_view text, size_t width) const {
  out.append(width - std::min(width, text.size()), ' ');
  paint(out, style, text);
}

void Painter::time_cell(std::string& out, MeasuredTime time) const {
  Style style = Style::kPlain;
  if (time.ns < 1'000) style = Style::kFaint;
  if (time.ns >= 1'000'000) style = Style::kSlow;
  if (time.ns >= 100'000'000) style = Style::kVerySlow;
  cell(out, style, format_time(time), kTimeWidth);
}

}  // namespace calltape
