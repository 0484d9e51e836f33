#include "tools/views/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "tools/views/terminal.h"

namespace calltape {
namespace {

constexpr std::chrono::milliseconds kFirstDrawAfter{500};
constexpr std::chrono::milliseconds kRedrawAfter{100};
constexpr size_t kWidth = 30;

}  // namespace

ProgressBar::ProgressBar()
    : enabled_(is_capable_terminal(STDERR_FILENO)),
      start_(Clock::now()),
      next_draw_(start_ + kFirstDrawAfter) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::update(double share_done) {
  if (!enabled_ || !(share_done > 0)) return;
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kRedrawAfter;
  const double share = std::min(share_done, 1.0);
  const double seconds_left = std::chrono::duration<double>(now - start_).count() * (1 - share) / share;
  const std::string bar(static_cast<size_t>(share * kWidth), '#');
  std::fputs(
      fmt::format("\rreading [{:<{}}] {:3.0f}%, {:.0f} s left\033[K", bar, kWidth, share * 100, seconds_left)
          .c_str(),
      stderr);
  drawn_ = true;
}

}  // namespace calltape
