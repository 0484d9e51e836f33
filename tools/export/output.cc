#include "tools/export/output.h"

namespace calltape {

Output::Output(Consumer consumer)
    : consumer_(std::move(consumer)),
      buffer_(size_t{256} * 1024),
      next_(buffer_.data()),
      limit_(next_ + buffer_.size()) {}

void Output::flush() {
  const std::string_view bytes(buffer_.data(), next_);
  flushed_ += bytes.size();
  next_ = buffer_.data();
  consumer_(bytes);
}

void Output::make_room(size_t bytes) {
  flush();
  if (bytes > buffer_.size()) buffer_.resize(bytes);
  next_ = buffer_.data();
  limit_ = next_ + buffer_.size();
}

}  // namespace calltape
