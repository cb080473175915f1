#include "link.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <weft/kit/local_socket.hpp>

#include "socket.hpp"

namespace weft::hier {
namespace {

constexpr size_t max_handshake = 128;

} // namespace

void Poller::pump() {
    for (const epoll_event &event : poll()) {
        if (Link *link = owner_of(event.data.fd)) { link->pump(); }
        ++events_;
    }
}

Link::Link(Poller &poller, kit::Fd socket) : socket_(poller, this) {
    tune_for_fences(socket);
    int domain = 0;
    socklen_t size = sizeof domain;
    local_ = getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
    socket_.reset(std::move(socket));
    socket_.watch(EPOLLIN | EPOLLOUT | EPOLLET);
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

bool Link::send_with(const Packet &frame, const kit::Fd &file) {
    return local_ && file && flushed() &&
           kit::send_with_file(socket_.get(), frame->data(), frame->size(), file.get());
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
        kit::Fd file;
        const ssize_t size = kit::receive_with_file(socket_.get(), chunk.data(),
                                                    trusted_ ? chunk.size() : max_handshake, file);
        if (file && trusted_) { file_ = std::move(file); }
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
