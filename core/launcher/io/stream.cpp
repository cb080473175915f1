#include "io/stream.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include <array>
#include <cassert>

namespace weft::run {
namespace {

Pipe own_ends(int ours, int theirs) {
    fcntl(ours, F_SETFL, O_NONBLOCK);
    return {kit::Fd(ours), kit::Fd(theirs)};
}

} // namespace

Pipe Pipe::from_child() {
    int ends[2];
    kit::check(pipe2(ends, O_CLOEXEC), "pipe");
    return own_ends(ends[0], ends[1]);
}

Pipe Pipe::to_child() {
    int ends[2];
    kit::check(pipe2(ends, O_CLOEXEC), "pipe");
    return own_ends(ends[1], ends[0]);
}

Pipe Pipe::both_ways() {
    int ends[2];
    kit::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
    return own_ends(ends[0], ends[1]);
}

Pipe Pipe::terminal() {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    Pipe ends{kit::Fd(posix_openpt(flags | O_NONBLOCK)), {}};
    if (unlockpt(ends.ours.get()) == 0) {
        ends.theirs.reset(ioctl(ends.ours.get(), TIOCGPTPEER, flags));
    }
    termios modes{};
    if (tcgetattr(ends.theirs.get(), &modes) != 0) { return from_child(); } // A host has only so many.
    cfmakeraw(&modes);
    tcsetattr(ends.theirs.get(), TCSANOW, &modes);
    return ends;
}

Stream::Stream(EventLoop &loop, kit::Fd fd, Receiver receiver)
    : loop_(loop), fd_(std::move(fd)), receiver_(std::move(receiver)) {
    resume();
}

void Stream::resume() {
    if (fd_ && receiver_) {
        loop_.on_readable(fd_.get(), [this] { receive(); });
    }
}

size_t Stream::receive() {
    std::array<char, 65536> buffer; // Not zeroed: that would touch every page.
    const ssize_t got = read(fd_.get(), buffer.data(), buffer.size());
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) { return 0; }
    const size_t size = got > 0 ? got : 0;
    if (size == 0) { close(); }
    receiver_({buffer.data(), size});
    return size;
}

void Stream::drain() {
    // No more than is there now, as a writer may go on for ever. One further read finds the end.
    int waiting = 0;
    if (!fd_ || ioctl(fd_.get(), FIONREAD, &waiting) != 0) { return; }
    for (int64_t left = waiting; fd_ && left >= 0;) {
        const size_t got = receive();
        if (got == 0) { return; }
        left -= static_cast<int64_t>(got);
    }
}

void Stream::write(std::string_view bytes) {
    if (!fd_) { return; }
    const bool idle = queued() == 0;
    queue_ += bytes;
    if (idle) { flush(); }
}

void Stream::flush() {
    assert(fd_ && sent_ <= queue_.size());
    const ssize_t taken = ::write(fd_.get(), queue_.data() + sent_, queued());
    const bool broken = taken < 0 && errno != EAGAIN && errno != EINTR;
    sent_ += broken ? queued() : std::max<ssize_t>(taken, 0);
    if (sent_ >= queue_.size() / 2) { queue_.erase(0, std::exchange(sent_, 0)); }

    loop_.on_writable(fd_.get(), queued() > 0 ? Action([this] { flush(); }) : nullptr);
    if (queued() == 0 && !broken && flushed_) { flushed_(); }
}

void Stream::close() {
    if (!fd_) { return; }
    pause();
    loop_.on_writable(fd_.get(), nullptr);
    fd_.reset();
    queue_.clear();
    sent_ = 0;
}

} // namespace weft::run
