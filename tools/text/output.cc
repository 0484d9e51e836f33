#include "tools/text/output.h"

#include <climits>

#include "tools/tape/worker_pool.h"

namespace calltape {

struct BackgroundWriter::Worker {
  ByteBuffer bytes;
  std::future<void> written;
  WorkerPool<void> thread{/*spared_cores=*/UINT_MAX};
};

BackgroundWriter::BackgroundWriter() = default;
BackgroundWriter::~BackgroundWriter() = default;

void BackgroundWriter::write(ByteBuffer& bytes, ByteConsumer consumer) {
  wait();
  if (worker_ == nullptr) worker_ = std::make_unique<Worker>();
  worker_->bytes.swap(bytes);
  bytes.clear();
  worker_->written = worker_->thread.run(
      [consumer = std::move(consumer), taken = worker_->bytes.bytes()] { consumer(taken); });
}

void BackgroundWriter::wait() {
  if (worker_ != nullptr && worker_->written.valid()) worker_->thread.finish(std::move(worker_->written));
}

void Output::flush() {
  writer_.wait();
  passed_on_ += buffer_.size();
  consumer_(buffer_.bytes());
  buffer_.clear();
}

char* Output::make_room(size_t bytes) {
  passed_on_ += buffer_.size();
  if (buffer_.size() != 0) writer_.write(buffer_, std::ref(consumer_));
  return buffer_.room(std::max(bytes, BackgroundWriter::kBlockBytes));
}

}  // namespace calltape
