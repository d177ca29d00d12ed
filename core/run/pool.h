// The threads that help a caller with a large batch.
#pragma once

#include <cstddef>
#include <functional>

namespace tokenmill::pool {

// The number of threads that one call may use, its own included.
size_t thread_count();
void set_thread_count(size_t count);

// Runs `work(true)` on the calling thread and `work(false)` on up to `threads - 1` others, and waits for all that
// began. Each must take tasks from a shared list until it is empty, and none may throw.
void run(size_t threads, const std::function<void(bool is_caller)>& work);

// Forgets threads that a fork left behind. For the child, while it still has one thread.
void reset_after_fork();

}  // namespace tokenmill::pool
