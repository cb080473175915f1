#include "diagnosis/control.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <charconv>
#include <weft/kit/launch.hpp>

#include "diagnosis/report.hpp"
#include "dynamic/join.hpp"
#include "job.hpp"

namespace weft::control {
namespace {

constexpr size_t longest_line = size_t{64} << 10;

int channel = -1;
std::string unread;

std::string_view field(std::string_view line, std::string_view key) {
    const size_t at = line.find(key);
    return at == line.npos ? std::string_view() : line.substr(at + key.size());
}

void on_death(std::string_view line) {
    const std::string_view number = field(line, " rank=");
    uint64_t rank = UINT64_MAX;
    std::from_chars(number.begin(), number.end(), rank);
    if (rank >= job->modex.info().ranks || rank == job->card.name.rank) { return; }

    // What it sent before it died still counts.
    Peer &peer = directory.find({job->card.name.job, rank});
    constexpr int most_polls = 4096;
    for (const Link &link : peer.links) {
        for (int poll = 0; poll < most_polls && link.device.poll(WEFT_PROGRESS_FULL); ++poll) {}
    }
    peer.lose({WEFT_ERR_PEER, "{} has died ({})", peer.describe(), field(line, " text=")}, true);
}

void obey(std::string_view line) {
    const std::string_view word = line.substr(0, line.find(' '));
    if (word == "report") {
        for (const std::string &answer : report_for_launcher()) { say(answer); }
        say("end");
    } else if (word == "dead") {
        on_death(line);
    } else if (word == "spawn-failed") {
        const std::string_view port = field(line, " port=");
        on_spawn_failed(port.substr(0, port.find(' ')), field(line, " text="));
    }
}

void stop_listening() {
    std::erase_if(engine.watches, [](const Watch &watch) { return watch.fd == channel; });
}

void read_orders() {
    std::array<char, 4096> buffer{};
    const ssize_t size = recv(channel, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) { return; }
    if (size <= 0 || unread.size() > longest_line) { return stop_listening(); }
    unread.append(buffer.data(), static_cast<size_t>(size));
    for (size_t end = 0; (end = unread.find('\n')) != unread.npos; unread.erase(0, end + 1)) {
        obey(std::string_view(unread).substr(0, end));
    }
}

} // namespace

void open() {
    // A program that a rank starts inherits the variable, but not the descriptor.
    const auto fd = static_cast<int>(kit::whole_number(kit::variable("WEFT_CONTROL_FD")).value_or(-1));
    if (kit::Launch::inherited() || fcntl(fd, F_GETFD) != 0) { return; }
    channel = fd;
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    engine.watches.push_back({channel, read_orders});
    say("hello");
}

void say(std::string_view line) {
    const std::string text =
        std::string(line.substr(0, std::min(line.find('\n'), longest_line - 1))) + '\n';
    for (std::string_view rest = text; channel >= 0 && !rest.empty();) {
        const ssize_t sent = send(channel, rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) { return; }
        rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    }
}

void catch_up() {
    if (channel >= 0) { read_orders(); }
}

void close() {
    say("finalized");
    stop_listening();
    channel = -1;
}

} // namespace weft::control
