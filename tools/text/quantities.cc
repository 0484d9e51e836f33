#include "tools/text/quantities.h"

#include <absl/strings/ascii.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>

namespace calltape {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

// A number that is not negative, followed by one of the units in any case. Zero needs no unit.
std::optional<int64_t> parse_scaled(std::string_view text, std::initializer_list<Unit> units) {
  constexpr double kLargest = 9e18;
  const char* end = std::to_address(text.end());
  double number = 0;
  const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  std::string suffix(rest, end);
  absl::StripAsciiWhitespace(&suffix);
  absl::AsciiStrToLower(&suffix);
  if (number == 0 && suffix.empty()) return 0;
  for (const Unit& unit : units) {
    if (unit.name == suffix && number * unit.scale <= kLargest) return std::llround(number * unit.scale);
  }
  return std::nullopt;
}

}  // namespace

int64_t parse_duration(std::string_view text) {
  const auto ns =
      parse_scaled(text, {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}});
  if (ns) return *ns;
  throw std::runtime_error(
      fmt::format("'{}' is not a duration: give a number and ns, us, ms, s or min, as in 10us", text));
}

TimeRange parse_time_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) {
    throw std::runtime_error(
        fmt::format("'{}' is not a time range: give FROM..TO, as in 1s..1.5s, ..20ms or 2s..", text));
  }
  TimeRange range;
  if (dots > 0) range.from_ns = parse_duration(text.substr(0, dots));
  if (dots + 2 < text.size()) range.to_ns = parse_duration(text.substr(dots + 2));
  if (range.from_ns > range.to_ns) {
    throw std::runtime_error(fmt::format("the time range '{}' ends before it begins", text));
  }
  return range;
}

uint64_t parse_size(std::string_view text) {
  constexpr double kKi = 1024;
  constexpr double kMi = kKi * kKi;
  constexpr double kGi = kMi * kKi;
  const auto bytes = parse_scaled(text, {{"", 1},
                                         {"b", 1},
                                         {"k", kKi},
                                         {"kb", kKi},
                                         {"kib", kKi},
                                         {"m", kMi},
                                         {"mb", kMi},
                                         {"mib", kMi},
                                         {"g", kGi},
                                         {"gb", kGi},
                                         {"gib", kGi}});
  if (bytes && *bytes > 0) return *bytes;
  throw std::runtime_error(
      fmt::format("'{}' is not a size: give a number above zero and K, M or G, as in 16M", text));
}

std::string format_duration(int64_t ns) {
  if (ns < 1000) return fmt::format(FMT_COMPILE("{} ns"), ns);
  // Integer arithmetic, since replay formats one duration a line. `step` is the worth of the last digit.
  int64_t step = 10;
  for (const std::string_view unit : {"us", "ms", "s"}) {
    for (int decimals = 2; decimals >= 0; --decimals, step *= 10) {
      const int64_t digits = (ns / (step / 2) + 1) / 2;
      if (digits >= 1000) continue;
      if (decimals == 2) return fmt::format(FMT_COMPILE("{}.{:02} {}"), digits / 100, digits % 100, unit);
      if (decimals == 1) return fmt::format(FMT_COMPILE("{}.{} {}"), digits / 10, digits % 10, unit);
      return fmt::format(FMT_COMPILE("{} {}"), digits, unit);
    }
  }
  return fmt::format("{} s", ns / 1'000'000'000);
}

std::string format_time(MeasuredTime time) {
  return time.estimated ? '~' + format_duration(time.ns) : format_duration(time.ns);
}

std::string format_instant(int64_t ns) {
  const int64_t us = std::max<int64_t>(ns, 0) / 1000;
  return fmt::format(FMT_COMPILE("{}.{:06}s"), us / 1'000'000, us % 1'000'000);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return count_of(bytes, "byte");
  double size = static_cast<double>(bytes) / 1024;
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f} TiB", size);
}

std::string format_count(uint64_t count) {
  std::string digits = fmt::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

double percent_of(uint64_t part, uint64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

std::string count_of(uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural);
}

}  // namespace calltape
