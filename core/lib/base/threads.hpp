// Weft's own threads.
#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <memory>
#include <thread>

namespace weft {

/// A new thread inherits the mask, so it is never open to a signal that is meant for the program.
inline std::thread start_thread(const char *name, std::function<void()> run) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto restore = [](sigset_t *mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
    const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before);
    return std::thread([name, run = std::move(run)] {
        pthread_setname_np(pthread_self(), name);
        run();
    });
}

} // namespace weft
