#include "run/pool.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace tokenmill::pool {
namespace {

class Pool {
 public:
  void run(size_t helpers, const std::function<void(bool)>& work) {
    std::unique_lock lock(mutex_);
    if (work_ != nullptr) {
      // Another caller has the pool, and with it the cores.
      lock.unlock();
      return work(true);
    }
    start_threads(helpers);
    work_ = &work;
    openings_ = helpers;
    lock.unlock();
    has_openings_.notify_all();
    work(true);
    lock.lock();
    openings_ = 0;
    all_idle_.wait(lock, [this] { return busy_ == 0; });
    work_ = nullptr;
  }

 private:
  void start_threads(size_t wanted) {
    try {
      for (; threads_ < wanted; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // At the system's limit, fewer threads do the same work.
    }
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_openings_.wait(lock, [this] { return openings_ > 0; });
      --openings_;
      ++busy_;
      lock.unlock();
      (*work_)(false);
      lock.lock();
      if (--busy_ == 0) all_idle_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_openings_, all_idle_;
  const std::function<void(bool)>* work_ = nullptr;
  size_t threads_ = 0, openings_ = 0, busy_ = 0;
};

// Never destroyed: its threads sleep until the process ends, and after a fork its mutex may be locked for ever.
Pool* shared_pool = new Pool;
std::atomic<size_t> configured_threads = 1;

}  // namespace

size_t thread_count() { return configured_threads; }
void set_thread_count(size_t count) { configured_threads = count; }

void run(size_t threads, const std::function<void(bool)>& work) {
  if (threads <= 1) return work(true);
  shared_pool->run(threads - 1, work);
}

void reset_after_fork() { shared_pool = new Pool; }

}  // namespace tokenmill::pool
