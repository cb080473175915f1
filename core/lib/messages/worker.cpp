#include "messages/worker.hpp"

#include <sys/eventfd.h>

#include "base/threads.hpp"

namespace weft {

void Worker::start() {
    bell_.reset(kit::check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
    thread_ = start_thread("weft-worker", [this] { serve(); });
    requests_.engine.watches.push_back({bell_.get(), [this] {
                                            eventfd_t rings = 0;
                                            eventfd_read(bell_.get(), &rings);
                                        }});
}

Request &Worker::submit(void (*function)(void *), void *context) {
    if (!thread_.joinable()) { start(); }
    Request &request = *submitted_.emplace_back(&requests_.make());
    requests_.engine.schedule(*this);
    const std::lock_guard lock(mutex_);
    tasks_.emplace_back([=] { function(context); });
    wanted_.notify_one();
    return request;
}

void Worker::serve() {
    std::unique_lock lock(mutex_);
    while (true) {
        wanted_.wait(lock, [&] { return !tasks_.empty(); });
        const std::function<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        if (!task) { return; }
        lock.unlock();
        task();
        ++finished_;
        eventfd_write(bell_.get(), 1);
        lock.lock();
    }
}

bool Worker::run() {
    const size_t finished = finished_ > 0 ? finished_.exchange(0) : 0;
    for (size_t i = 0; i < finished; ++i) {
        requests_.complete(*submitted_.front());
        submitted_.pop_front();
    }
    if (!idle()) { requests_.engine.keep(*this); }
    return finished > 0;
}

void Worker::stop() {
    assert(idle());
    if (!thread_.joinable()) { return; }
    {
        const std::lock_guard lock(mutex_);
        tasks_.emplace_back();
        wanted_.notify_one();
    }
    thread_.join();
    requests_.engine.remove_watch(bell_.get());
}

} // namespace weft
