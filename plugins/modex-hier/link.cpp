#include "link.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <array>
#include <cstring>

#include "socket.hpp"

namespace weft::hier {
namespace {

constexpr size_t max_handshake = 128;

} // namespace

Poller::Poller()
    : epoll_(kit::check(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      timer_(kit::check(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")) {
    watch(timer_.get(), nullptr);
}

void Poller::watch(int socket, Link *link) {
    epoll_event event{link != nullptr ? EPOLLIN | EPOLLOUT | EPOLLET : EPOLLIN, {link}};
    kit::check(::epoll_ctl(fd(), EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
}

// Closing is not enough, since a child of this process may have a copy of the socket.
void Poller::forget(int socket) { ::epoll_ctl(fd(), EPOLL_CTL_DEL, socket, nullptr); }

void Poller::poll() {
    std::array<epoll_event, 64> events;
    const int count = ::epoll_wait(fd(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i, ++events_) {
        if (auto *link = static_cast<Link *>(events[i].data.ptr)) { link->pump(); }
    }
}

// Setting the timer also clears an expiry, so it is never read.
void Poller::set_timer(Clock::time_point deadline) {
    itimerspec when{};
    if (deadline != Clock::time_point::max()) {
        const int64_t left =
            std::max<int64_t>(std::chrono::nanoseconds(deadline - Clock::now()).count(), 1);
        when.it_value = {left / std::nano::den, left % std::nano::den};
    }
    ::timerfd_settime(timer_.get(), 0, &when, nullptr);
}

Link::Link(Poller &poller, kit::Fd socket) : poller_(poller), socket_(std::move(socket)) {
    tune_for_fences(socket_);
    poller_.watch(socket_.get(), this);
}

void Link::trust(uint32_t peer) {
    rank = peer;
    trusted_ = true;
    read();
}

void Link::send(const Packet &frame) {
    output_.push_back(frame);
    write();
}

std::optional<Frame> Link::receive() {
    return take_frame(input_, trusted_ ? UINT32_MAX : max_handshake);
}

void Link::pump() {
    write();
    read();
}

void Link::write() {
    while (!output_.empty()) {
        const std::string_view rest = std::string_view(*output_.front()).substr(written_);
        const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0) {
            if (errno == EAGAIN) { return; }
            end(errno);
            return read(); // The other end may have said why.
        }
        written_ += sent;
        if (size_t(sent) == rest.size()) {
            output_.pop_front();
            written_ = 0;
        }
    }
}

void Link::read() {
    std::array<char, 16384> chunk;
    while (trusted_ || input_.size() < 2 * max_handshake) {
        const ssize_t size =
            ::recv(socket_.get(), chunk.data(), trusted_ ? chunk.size() : max_handshake, 0);
        if (size < 0 && errno == EAGAIN) { return; }
        if (size <= 0) { return end(size < 0 ? errno : 0); }
        input_.append(chunk.data(), size);
    }
}

void Link::end(int error) {
    output_.clear();
    written_ = 0;
    if (!problem_.empty()) { return; }
    error_ = error;
    problem_ = error != 0 ? std::strerror(error) : "the connection was closed";
}

} // namespace weft::hier
