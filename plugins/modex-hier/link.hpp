// Connections that carry frames, and the one fd that says when any of them has work.
#pragma once

#include <deque>
#include <memory>
#include <weft/kit/poller.hpp>
#include <weft/kit/task.hpp>

#include "frame.hpp"

namespace weft::hier {

class Link;

using Clock = kit::Timer::Clock;
using Watched = kit::Watched<Link>; ///< One with no link is a listener.

class Poller : public kit::Poller<Link> {
public:
    /// Moves the bytes of every link that is ready.
    void pump();

    /// `co_await poller.event(deadline)` goes on when anything has happened, or the time has come.
    auto event(Clock::time_point deadline = kit::Timer::never) {
        timer_.set(deadline);
        return kit::until([this, seen = events_] { return events_ != seen; });
    }

private:
    kit::Timer timer_{*this};
    uint64_t events_ = 0;
};

/// An encoded frame. A release is queued for many links, and stored once.
using Packet = std::shared_ptr<const std::string>;

inline Packet packet(Type type, std::string_view body) {
    return std::make_shared<const std::string>(encode(static_cast<uint32_t>(type), body));
}

class Link {
public:
    Link(Poller &poller, kit::Fd socket);

    uint32_t rank = 0; ///< Who is at the other end, once it is trusted.

    /// Until the other end has proved the key, it gets no more memory than a handshake needs.
    void trust(uint32_t peer);
    [[nodiscard]] bool trusted() const { return trusted_; }

    void send(const Packet &frame);

    /// Sends a short frame with a file, if the link is local and that can be done now.
    bool send_with(const Packet &frame, const kit::Fd &file);
    kit::Fd take_file() { return std::move(file_); }

    [[nodiscard]] bool flushed() const { return output_.empty(); }

    /// Throws Malformed.
    std::optional<Frame> receive();

    /// Why the link has ended, or nothing. Frames that came before the end can still be received.
    [[nodiscard]] const std::string &problem() const { return problem_; }
    [[nodiscard]] bool refused() const { return error_ == ECONNREFUSED; }

    void pump();

private:
    void write();
    void read();
    void end(int error);

    Watched socket_;
    bool local_ = false;
    bool trusted_ = false;
    kit::Fd file_;
    std::string input_;
    std::deque<Packet> output_;
    size_t written_ = 0; ///< Of the first packet.
    int error_ = 0;
    std::string problem_;
};

} // namespace weft::hier
