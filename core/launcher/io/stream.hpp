// A pipe or socket that never blocks.
#pragma once

#include <string>
#include <string_view>

#include "io/event_loop.hpp"

namespace weft::run {

/// Both ends close on exec, and `ours` does not block.
struct Pipe {
    kit::Fd ours;
    kit::Fd theirs;

    static Pipe from_child();
    static Pipe to_child();
    static Pipe both_ways();

    /// Like `from_child`, but the child sees a terminal, and so flushes each line. Bytes pass
    /// unchanged.
    static Pipe terminal();
};

class Stream {
public:
    /// Gets each piece as it arrives, and an empty one at the end. It must not destroy the stream.
    using Receiver = std::function<void(std::string_view)>;

    Stream(EventLoop &loop, kit::Fd fd, Receiver receiver = nullptr);
    Stream(const Stream &) = delete;
    ~Stream() { close(); }

    /// Queues what cannot leave at once. Once the reader has gone, bytes are dropped.
    void write(std::string_view bytes);
    [[nodiscard]] size_t queued() const { return queue_.size() - sent_; }

    /// Runs whenever all that was written has been taken.
    void on_flushed(Action action) { flushed_ = std::move(action); }

    void pause() { loop_.on_readable(fd_.get(), nullptr); }
    void resume();

    /// Receives what has arrived so far, even while paused.
    void drain();

    void close();
    [[nodiscard]] bool is_open() const { return static_cast<bool>(fd_); }

private:
    size_t receive();
    void flush();

    EventLoop &loop_;
    kit::Fd fd_;
    Receiver receiver_;
    Action flushed_;
    std::string queue_;
    size_t sent_ = 0;
};

} // namespace weft::run
