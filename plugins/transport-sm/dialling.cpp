// Making links. A process listens on an abstract socket named after it, so its address is empty.
//
// The dialler sends the rings with its answer, and the listener's welcome brings the link up. When two
// dial each other and both have answered, the dial of the lower name wins.
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <weft/kit/local_socket.hpp>

#include "device.hpp"

namespace weft::sm {
namespace {

constexpr int socket_type = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr char welcome = 'h';

/// A listener under siege drops callers, so a dialler tries again.
constexpr int most_dials = 200;

kit::LocalAddress address_of(weft_name name) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "weft-sm-%" PRIx64 "-%" PRIu64, name.job, name.rank);
    return kit::LocalAddress(text.data());
}

size_t most_callers() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<size_t>(limit.rlim_cur / 4, 4, 512);
}

bool would_block(ssize_t size) { return size < 0 && (errno == EAGAIN || errno == EINTR); }

std::string with_remedy(const std::system_error &error) {
    return error.code().value() == EMFILE
               ? std::string(error.what()) + "; each peer needs one more than ulimit -n allows"
               : error.what();
}

} // namespace

void Device::listen() {
    poller_.reset(kit::check(epoll_create1(EPOLL_CLOEXEC), "epoll_create1"));
    listener_.reset(kit::check(socket(AF_UNIX, socket_type, 0), "cannot make a Unix socket"));
    spare_.reset(fcntl(poller_.get(), F_DUPFD_CLOEXEC, 0));
    const kit::LocalAddress address = address_of(host_.self);
    kit::check(bind(listener_.get(), address.get(), address.size()), "cannot bind a Unix socket");
    kit::check(::listen(listener_.get(), SOMAXCONN), "cannot listen on a Unix socket");
    watch(listener_);
}

void Device::watch(const kit::Fd &socket) {
    epoll_event event{EPOLLIN, {.fd = socket.get()}};
    kit::check(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket.get(), &event), "epoll_ctl");
}

/// Closing alone would leave it in the poller for as long as a forked child has a copy.
void Device::forget(kit::Fd &socket) {
    if (!socket) { return; }
    epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
    shutdown(socket.get(), SHUT_RDWR);
    socket.reset();
}

Link &Device::connect(const weft_dial &request) {
    Link &link = links_[{request.name.job, request.name.rank}];
    link.name = request.name;
    link.peer = request.peer;
    dial(link);
    return link;
}

void Device::dial(Link &link) {
    forget(link.socket);
    link.state = Link::State::redialling;
    try {
        kit::Fd dialled(kit::check(socket(AF_UNIX, socket_type, 0), "cannot make a Unix socket"));
        const kit::LocalAddress address = address_of(link.name);
        const int result = ::connect(dialled.get(), address.get(), address.size());
        if (would_block(result)) { // Its queue is full, and nothing will say when it has room.
            chores_ = true;
            return;
        }
        kit::check(result,
                   "the process does not listen, so it has ended or is in another network namespace");
        if (++link.dials > most_dials) { return end(link, "it keeps hanging up; raise its ulimit -n"); }
        watch(dialled);
        link.socket = std::move(dialled);
        weft_greet_hello(&host_, link.name, &link.greeting);
        kit::send_with_file(link.socket.get(), &link.greeting, sizeof link.greeting, -1);
        link.state = Link::State::greeting;
    } catch (const std::system_error &error) { end(link, with_remedy(error)); }
}

void Device::continue_dial(Link &link) {
    weft_greeting reply{};
    const ssize_t size = recv(link.socket.get(), &reply, sizeof reply, MSG_DONTWAIT);
    if (would_block(size)) { return; }
    if (size <= 0) { return dial(link); }
    if (link.state == Link::State::answered) {
        bring_up(link, true);
        return host_.connected(link.peer);
    }

    if (weft_greet_answer(&host_, link.peer, &link.greeting, &reply) != WEFT_OK) {
        return end(link,
                   "another process listens under its name, or its secret is not the one on its card");
    }
    try {
        const kit::Fd file = kit::make_shared_file("weft-sm-rings", sizeof(Pair));
        link.rings = kit::map_shared_file(file, sizeof(Pair));
        const bool sent =
            kit::send_with_file(link.socket.get(), &link.greeting, sizeof link.greeting, file.get());
        if (!sent && errno != EPIPE && errno != ECONNRESET) {
            kit::check(-1, "cannot pass shared memory");
        }
        link.state = Link::State::answered;
    } catch (const std::system_error &error) { end(link, with_remedy(error)); }
}

void Device::bring_up(Link &link, bool dialler) {
    constexpr uint64_t scatter = 0x9e3779b97f4a7c15;
    const uint64_t sum = (host_.self.job + link.name.job) * scatter + host_.self.rank + link.name.rank;
    link.ticket = sum << 1 | 1;
    Pair &pair = *reinterpret_cast<Pair *>(link.rings.get());
    link.out = &pair[dialler ? 0 : 1];
    link.in = &pair[dialler ? 1 : 0];
    link.writer = RingWriter(link.out);
    link.reader = RingReader(link.in);
    ucred credentials{};
    socklen_t size = sizeof credentials;
    getsockopt(link.socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    link.pid = credentials.pid;
    link.state = Link::State::up;
    active_.push_back(&link);
}

void Device::accept_callers() {
    // Strangers give way, the silent first, so that they cannot use up the descriptors.
    const auto drop_one = [&] {
        auto victim =
            std::find_if(callers_.begin(), callers_.end(), [](Caller &one) { return !one.challenged; });
        if (victim == callers_.end()) { victim = callers_.begin(); }
        forget(victim->socket);
        callers_.erase(victim);
    };
    const size_t most = most_callers();
    for (size_t count = 0; count < most / 2; ++count) {
        kit::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!socket && (errno == EMFILE || errno == ENFILE)) {
            if (!callers_.empty()) { return drop_one(); }
            spare_.reset();
            kit::Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)).reset();
            spare_.reset(fcntl(poller_.get(), F_DUPFD_CLOEXEC, 0));
        }
        if (!socket) { return; }
        if (callers_.size() >= most) { drop_one(); }
        try {
            watch(socket);
        } catch (const std::system_error &) { return; }
        Caller &caller = callers_.emplace_back(Caller{std::move(socket)});
        if (!continue_call(caller)) {
            forget(caller.socket);
            callers_.pop_back();
        }
    }
}

/// False when the caller needs no more attention.
bool Device::continue_call(Caller &caller) {
    weft_greeting greeting{};
    kit::Fd file;
    const ssize_t size = kit::receive_with_file(caller.socket.get(), &greeting, sizeof greeting, file);
    if (would_block(size)) { return true; }
    if (size != sizeof greeting || caller.rings) { return false; }

    if (!std::exchange(caller.challenged, true)) {
        const weft_result verdict = weft_greet_challenge(&host_, &greeting);
        caller.challenge = greeting;
        return verdict != WEFT_FAILED &&
               kit::send_with_file(caller.socket.get(), &greeting, sizeof greeting, -1) &&
               verdict == WEFT_OK;
    }
    if (weft_greet_verify(&host_, &caller.challenge, &greeting) == 0) { return false; }
    try {
        caller.rings = kit::map_shared_file(file, sizeof(Pair));
    } catch (const std::runtime_error &) { return false; }
    return !admit(caller);
}

/// Makes a proven caller the link to its process, unless it has to wait or has lost to this one's dial.
bool Device::admit(Caller &caller) {
    const weft_name name = caller.challenge.dialler;
    const auto [entry, unknown] = links_.try_emplace({name.job, name.rank});
    Link &link = entry->second;
    const bool own_dial_wins =
        link.state == Link::State::answered && weft_name_before(host_.self, name) != 0;
    if (link.state >= Link::State::up || own_dial_wins) { return false; }

    forget(link.socket);
    link.name = name;
    link.socket = std::move(caller.socket);
    link.rings = std::move(caller.rings);
    ::send(link.socket.get(), &welcome, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    bring_up(link, false);
    if (unknown) {
        link.peer = host_.accepted(&host_, name, kit::handle(link));
    } else {
        host_.connected(link.peer);
    }
    return true;
}

bool Device::serve_sockets() {
    std::array<epoll_event, 64> events; // NOLINT: the kernel fills it
    const int count = epoll_wait(poller_.get(), events.data(), events.size(), 0);
    for (const epoll_event &event : std::span(events.data(), static_cast<size_t>(std::max(count, 0)))) {
        const int fd = event.data.fd;
        if (fd == listener_.get()) { accept_callers(); }
        for (auto &[name, link] : links_) {
            if (link.socket.get() == fd) {
                link.state == Link::State::up ? read_signals(link) : continue_dial(link);
            }
        }
        callers_.remove_if([&](Caller &caller) {
            if (caller.socket.get() != fd || continue_call(caller)) { return false; }
            forget(caller.socket);
            return true;
        });
    }
    return count > 0;
}

} // namespace weft::sm
