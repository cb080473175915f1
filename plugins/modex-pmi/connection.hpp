// The stream of lines between a rank and its launcher.
#pragma once

#include <weft/kit/fd.hpp>

#include "wire.hpp"

namespace weft::pmi {

/// Only one request is under way at a time: Slurm takes whatever one read gives it for one command.
class Connection {
public:
    /// Borrows the socket that the launcher passed down.
    explicit Connection(int fd) : fd_(fd) {}

    /// Dials HOST:PORT.
    explicit Connection(const std::string &address);

    [[nodiscard]] int fd() const { return fd_; }

    void send(std::string_view request);

    /// The next reply if it has arrived. Throws unless it is a `command`.
    std::optional<Reply> poll(std::string_view command);

    /// Waits for the next reply.
    Reply receive(std::string_view command);

    Reply ask(std::string_view request, std::string_view command) {
        send(request);
        return receive(command);
    }

    /// Gives the launcher a moment to hang up or to end this process.
    void linger(int milliseconds);

private:
    void wait(short event, int milliseconds);

    kit::Fd dialled_;
    int fd_ = -1;
    std::string input_;
};

} // namespace weft::pmi
