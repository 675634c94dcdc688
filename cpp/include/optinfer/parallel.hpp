// The one parallel loop. It uses std::thread, because a child forked after an OpenMP region hangs.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <vector>

#include "optinfer/types.hpp"

namespace optinfer {

struct Cancelled : std::exception {
  const char* what() const noexcept override { return "cancelled"; }
};

struct Execution {
  int workers = 1;
  // Asked on the calling thread about every 50 ms. Returning true cancels the job.
  std::function<bool()> interrupted = {};
};

// What a loop body knows of the thread that runs it.
class Worker {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kPollPeriod = std::chrono::milliseconds(50);

  Worker(int id, std::atomic<bool>& stop, const Execution& execution)
      : id_(id), stop_(stop), execution_(execution) {}

  // From 0 to workers - 1: an index for scratch space. Results must not depend on it.
  int id() const { return id_; }

  // Throws Cancelled once the job should stop. Bodies that run long call it now and then.
  void checkpoint() {
    if (id_ == 0 && execution_.interrupted && Clock::now() - polled_ >= kPollPeriod) {
      if (!stop_ && execution_.interrupted()) stop_ = true;
      polled_ = Clock::now();
    }
    if (stop_.load(std::memory_order_relaxed)) throw Cancelled();
  }

 private:
  int id_;
  std::atomic<bool>& stop_;
  const Execution& execution_;
  Clock::time_point polled_ = Clock::now();
};

// Calls body(i, worker) for each i in [0, count). Threads take `grain` items at a time, and a job
// of one grain stays on the caller's thread; starting a thread costs about 50 µs, so a grain
// should take longer than that. An exception from any body stops the loop and is rethrown.
template <class Body>
void parallel_for(Index count, Index grain, const Execution& execution, Body&& body) {
  grain = std::max<Index>(grain, 1);
  const Index threads = std::min<Index>(execution.workers, (count + grain - 1) / grain);
  std::atomic<Index> next = 0;
  std::atomic<bool> stop = false;
  const auto run = [&](Worker worker) {
    try {
      for (Index begin; (begin = next.fetch_add(grain)) < count;) {
        worker.checkpoint();
        for (Index i = begin; i < std::min(begin + grain, count); ++i) body(i, worker);
      }
    } catch (const Cancelled&) {
      stop = true;
    } catch (...) {
      stop = true;
      throw;
    }
  };

  // These futures join their threads when destroyed, also while an exception unwinds.
  std::vector<std::future<void>> others;
  for (int id = 1; id < threads; ++id) {
    others.push_back(std::async(std::launch::async, run, Worker(id, stop, execution)));
  }
  run(Worker(0, stop, execution));
  for (auto& other : others) {
    while (other.wait_for(Worker::kPollPeriod) != std::future_status::ready) {
      if (!stop && execution.interrupted && execution.interrupted()) stop = true;
    }
    other.get();
  }
  if (stop) throw Cancelled();
}

}  // namespace optinfer
