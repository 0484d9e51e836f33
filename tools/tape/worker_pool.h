// A few threads that run jobs in the order given: for compressing and expanding packets.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace calltape {

template <typename Result>
class WorkerPool {
 public:
  // Leaves `spared_cores` to others, but always has one thread.
  explicit WorkerPool(unsigned spared_cores) {
    constexpr unsigned kMostThreads = 8;
    const unsigned cores = std::thread::hardware_concurrency();
    const unsigned count = std::clamp(cores - std::min(cores, spared_cores), 1U, kMostThreads);
    for (unsigned made = 0; made < count; ++made)
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  [[nodiscard]] size_t size() const { return threads_.size(); }

  // Jobs that have not started when the pool is destroyed may be dropped.
  template <typename Job>
  std::future<Result> run(Job job) {
    std::packaged_task<Result()> task(std::move(job));
    std::future<Result> result = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(task));
    }
    has_jobs_.notify_one();
    return result;
  }

  // Waits for a result, and does waiting jobs rather than stand idle.
  Result finish(std::future<Result> result) {
    while (result.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      std::unique_lock lock(mutex_);
      if (jobs_.empty()) break;
      run_first_job(lock);
    }
    return result.get();
  }

 private:
  void run_first_job(std::unique_lock<std::mutex>& lock) {
    std::packaged_task<Result()> task = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    task();
  }

  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (!has_jobs_.wait(lock, stop, [this] { return !jobs_.empty(); })) return;
      run_first_job(lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<std::packaged_task<Result()>> jobs_;
  std::vector<std::jthread> threads_;  // Last, so that they stop first.
};

}  // namespace calltape
