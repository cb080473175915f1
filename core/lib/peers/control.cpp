#include "peers/control.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <cstdlib>

namespace weft {
namespace {

constexpr size_t longest_line = size_t{64} << 10;
constexpr const char *variable = "WEFT_CONTROL_FD";

} // namespace

std::string_view Control::Order::field(std::string_view key) const {
    const size_t at = line.find(' ' + std::string(key) + '=');
    if (at == line.npos) { return {}; }
    const std::string_view value = line.substr(at + key.size() + 2);
    return key == "text" ? value : value.substr(0, value.find(' '));
}

void Control::open() {
    const char *value = std::getenv(variable);
    const std::string_view number = value != nullptr ? value : "";
    int fd = -1;
    std::from_chars(number.begin(), number.end(), fd);
    if (fcntl(fd, F_GETFD) != 0) { return; }

    // A program that this rank starts is no rank, and gets neither the descriptor nor its number.
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    unsetenv(variable);
    channel_ = fd;
    engine_.watches.push_back({channel_, [this] { catch_up(); }});
    say("hello");
}

void Control::close() {
    say("finalized");
    engine_.remove_watch(channel_);
    handlers.clear();
    channel_ = -1;
}

void Control::say(std::string_view line) const {
    const std::string text =
        std::string(line.substr(0, std::min(line.find('\n'), longest_line - 1))) + '\n';
    for (std::string_view rest = text; is_open() && !rest.empty();) {
        const ssize_t sent = send(channel_, rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) { return; }
        rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    }
}

void Control::catch_up() {
    if (!is_open()) { return; }
    std::array<char, 4096> buffer{};
    const ssize_t size = recv(channel_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) { return; }
    if (size <= 0 || unread_.size() > longest_line) {
        hung_up_ = true;
        return engine_.remove_watch(channel_);
    }
    unread_.append(buffer.data(), static_cast<size_t>(size));

    for (size_t end = 0; (end = unread_.find('\n')) != unread_.npos; unread_.erase(0, end + 1)) {
        const std::string_view line = std::string_view(unread_).substr(0, end);
        const auto handler = handlers.find(line.substr(0, line.find(' ')));
        if (handler != handlers.end()) { handler->second({line}); }
    }
}

} // namespace weft
