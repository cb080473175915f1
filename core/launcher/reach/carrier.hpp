// What carries the bytes to and from an agent.
#pragma once

#include <memory>

#include "io/stream.hpp"
#include "text.hpp"

namespace weft::run {

class Carrier {
public:
    struct Events {
        Stream::Receiver bytes, errors;
        std::function<void(const std::string &)>
            ended; ///< Last, with words such as "exited with status 1".
    };

    /// May throw std::system_error.
    using Maker = std::function<std::unique_ptr<Carrier>(Events)>;

    Carrier() = default;
    Carrier(const Carrier &) = delete;
    virtual ~Carrier() = default;

    virtual void write(std::string_view bytes) = 0;

    /// Receives those that have arrived so far.
    virtual void drain_errors() {}

    /// The agent then kills its ranks, and exits.
    virtual void close() = 0;
    virtual void kill(int signal) = 0;

    /// Some child of this process has been reaped.
    virtual void on_exit(pid_t /*pid*/, int /*status*/) {}
};

/// The standard input and output of a command.
Carrier::Maker by_command(EventLoop &loop, Words command, const Environment &environment);

/// The same, of a copy of this process that runs `serve`.
Carrier::Maker by_fork(EventLoop &loop, std::function<int()> serve);

} // namespace weft::run
