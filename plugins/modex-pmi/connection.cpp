#include "connection.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>

namespace weft::pmi {
namespace {

/// The longest reply is the process mapping of an irregular job.
constexpr size_t max_reply = size_t{16} << 20;

} // namespace

Connection::Connection(const std::string &address) {
    const size_t colon = address.rfind(':');
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo *found = nullptr;
    if (const int error = ::getaddrinfo(address.substr(0, colon).c_str(),
                                        address.substr(colon + 1).c_str(), &hints, &found)) {
        throw std::runtime_error(fmt::format("PMI_PORT={}: {}", address, ::gai_strerror(error)));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo *)> list(found, ::freeaddrinfo);
    for (const addrinfo *entry = found; entry != nullptr; entry = entry->ai_next) {
        dialled_.reset(::socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        fd_ = dialled_.get();
        if (dialled_ && ::connect(fd_, entry->ai_addr, entry->ai_addrlen) == 0) { return; }
    }
    throw std::system_error(errno, std::generic_category(), "PMI_PORT=" + address);
}

void Connection::wait(short event, int milliseconds) {
    pollfd watched{fd_, event, 0};
    ::poll(&watched, 1, milliseconds);
}

void Connection::linger(int milliseconds) { wait(POLLRDHUP, milliseconds); }

void Connection::send(std::string_view request) {
    while (!request.empty()) {
        const ssize_t sent = ::send(fd_, request.data(), request.size(), MSG_NOSIGNAL);
        if (sent < 0 && (errno == EINTR || errno == EAGAIN)) {
            wait(POLLOUT, -1);
        } else {
            request.remove_prefix(kit::check(sent, "the launcher has gone"));
        }
    }
}

std::optional<Reply> Connection::poll(std::string_view command) {
    size_t searched = 0;
    size_t end = 0;
    while ((end = input_.find('\n', searched)) == input_.npos) {
        searched = input_.size();
        if (searched > max_reply) { throw std::runtime_error("the launcher's reply has no end"); }
        std::array<char, 4096> chunk;
        const ssize_t size = ::recv(fd_, chunk.data(), chunk.size(), MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN) { return std::nullopt; }
        if (size == 0) { throw std::runtime_error("the launcher has gone: it closed the connection"); }
        input_.append(chunk.data(), kit::check(size, "the launcher has gone"));
    }
    Reply reply(input_.substr(0, end));
    input_.erase(0, end + 1);
    if (reply.field("cmd") != command) {
        // Not the whole line, which may hold a secret.
        throw std::runtime_error(fmt::format("the launcher answered \"{:.40}\" where {} was due",
                                             reply.line().substr(0, reply.line().find(' ')), command));
    }
    return reply;
}

Reply Connection::receive(std::string_view command) {
    for (;; wait(POLLIN, -1)) {
        if (auto reply = poll(command)) { return std::move(*reply); }
    }
}

} // namespace weft::pmi
