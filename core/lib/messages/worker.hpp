// A thread for work that blocks in the kernel, such as a write to a file. On the progress thread that
// would hold up the messages, and the program's calls.
#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "messages/requests.hpp"

namespace weft {

class Worker final : public Work {
public:
    explicit Worker(Requests &requests) : requests_(requests) {}

    /// The first call starts the thread. Throws a std::system_error if it cannot.
    Request &submit(void (*function)(void *), void *context);

    [[nodiscard]] bool idle() const { return submitted_.empty(); }

    /// It must be idle.
    void stop();

    bool run() override;
    Sleep arm() override { return Sleep::soundly; }

private:
    void start();
    void serve();

    Requests &requests_;
    std::deque<Request *> submitted_;
    std::atomic<size_t> finished_ = 0; ///< Of those, from the front.
    kit::Fd bell_;
    std::thread thread_;

    std::mutex mutex_;
    std::condition_variable wanted_;
    std::deque<std::function<void()>> tasks_; ///< An empty one ends the thread.
};

} // namespace weft
