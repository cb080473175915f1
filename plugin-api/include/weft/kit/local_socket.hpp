// Unix sockets in the abstract namespace, and files passed over them. Neither leaves anything behind.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <weft/kit/fd.hpp>

namespace weft::kit {

class LocalAddress {
public:
    explicit LocalAddress(std::string_view name)
        : size_(offsetof(sockaddr_un, sun_path) + 1 +
                name.copy(address_.sun_path + 1, sizeof address_.sun_path - 1)) {}

    [[nodiscard]] const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&address_); }
    [[nodiscard]] socklen_t size() const { return static_cast<socklen_t>(size_); }

private:
    sockaddr_un address_{AF_UNIX, {}};
    size_t size_;
};

/// One packet, with `file` unless that is -1. It never blocks.
inline bool send_with_file(int socket, const void *data, size_t size, int file,
                           const LocalAddress *to = nullptr) {
    iovec part{const_cast<void *>(data), size};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
    msghdr message{};
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    if (to != nullptr) {
        message.msg_name = const_cast<sockaddr *>(to->get());
        message.msg_namelen = to->size();
    }
    if (file >= 0) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(sizeof file);
        std::memcpy(CMSG_DATA(header), &file, sizeof file);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/// Answers as recv does, and never blocks. `file` stays empty if none came, or if there was no room.
inline ssize_t receive_with_file(int socket, void *data, size_t size, Fd &file) {
    iovec part{data, size};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{};
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int)); // The padding would let a second file in.
    const ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const cmsghdr *header = received >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS &&
        header->cmsg_len == CMSG_LEN(sizeof(int))) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
        file.reset(fd);
    }
    return received;
}

} // namespace weft::kit
