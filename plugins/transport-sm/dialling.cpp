// Dialling a process, through whatever shortage may pass.
#include <algorithm>
#include <cassert>

#include "device.hpp"
#include "rendezvous.hpp"

namespace weft::sm {
namespace {

using namespace std::chrono_literals;

/// A listener under siege drops callers, and descriptors may be gone only for a moment. So a dialler
/// tries again.
constexpr int most_dials = 200;

constexpr std::chrono::nanoseconds shortest_pause = 1ms;
constexpr std::chrono::nanoseconds longest_pause = 32ms;

} // namespace

/// All the memory that a link needs is taken here, where there may still be none.
Link &Device::add_link(weft_name name) {
    active_.reserve(std::bit_ceil(links_.size() + 1));
    return links_.try_emplace({name.job, name.rank}, poller_, name).first->second;
}

Link &Device::connect(const weft_dial &request) {
    Link &link = add_link(request.name);
    link.peer = request.peer;
    dial(link);
    return link;
}

void Device::dial(Link &link) {
    assert(link.state == Link::State::redialling && !link.socket);
    try {
        kit::Fd dialled = make_socket();
        const kit::LocalAddress address = address_of(link.name);
        const int result = ::connect(dialled.get(), address.get(), address.size());
        // Its queue is full, and nothing will say when it has room.
        if (would_block(result)) { return dial_later(link); }
        kit::check(result,
                   "the process does not listen, so it has ended or is in another network namespace");
        link.socket.reset(std::move(dialled));
        link.socket.watch();
        weft_greet_hello(&host_, link.name, &link.greeting);
        kit::send_with_file(link.socket.get(), &link.greeting, sizeof link.greeting, -1);
        link.state = Link::State::greeting;
    } catch (const std::exception &error) { stumble(link, kit::Reason(error)); }
}

void Device::dial_later(Link &link) {
    hang_up(link.socket);
    link.rings.reset();
    link.state = Link::State::redialling;
    retry_timer_.expire_by(Clock::now() + shortest_pause);
}

void Device::stumble(Link &link, kit::Reason reason) {
    if (reason.own_shortage() && ++link.dials <= most_dials) { return dial_later(link); }
    end(link, std::move(reason));
}

void Device::continue_dial(Link &link) {
    assert(link.state > Link::State::redialling && link.state < Link::State::up);
    weft_greeting reply{};
    const ssize_t size = recv(link.socket.get(), &reply, sizeof reply, MSG_DONTWAIT);
    if (would_block(size)) { return; }
    if (size <= 0) {
        if (++link.dials <= most_dials) { return dial_later(link); }
        return end(link, "it keeps hanging up; raise its ulimit -n");
    }
    if (link.state == Link::State::answered) {
        bring_up(link, true);
        return host_.connected(link.peer);
    }

    if (link.state != Link::State::greeting ||
        weft_greet_answer(&host_, link.peer, &link.greeting, &reply) != WEFT_OK) {
        return end(link,
                   "another process listens under its name, or its secret is not the one on its card");
    }
    link.state = Link::State::challenged;
    if (!refused_since_) { answer(link); }
}

/// A user's files that have been sent and not yet received count against the sender's ulimit -n, in
/// all processes together. That shortage passes as the receivers run, so the answer then waits.
void Device::answer(Link &link) {
    assert(link.state == Link::State::challenged);
    try {
        if (spare_.lend([&] { return pass_rings(link); })) {
            link.state = Link::State::answered;
            refused_since_.reset();
            return;
        }
    } catch (const std::exception &error) {
        refused_since_.reset();
        return stumble(link, kit::Reason(error));
    }
    const Clock::time_point now = Clock::now();
    const std::chrono::nanoseconds waited = now - refused_since_.value_or(now);
    refused_since_ = now - waited;
    retry_timer_.expire_by(now + std::clamp(waited, shortest_pause, longest_pause));
}

/// False if the kernel takes no more files for now.
bool Device::pass_rings(Link &link) {
    const bool is_large = std::cmp_less(large_rings_, parameter(large_rings));
    const size_t size = pair_size(is_large ? Ring::capacity : Ring::small_capacity);
    const kit::Fd file = kit::make_shared_file("weft-sm-rings", size);
    kit::Mapping rings = kit::map_shared_file(file, size);
    if (!kit::send_with_file(link.socket.get(), &link.greeting, sizeof link.greeting, file.get())) {
        if (errno == ETOOMANYREFS) { return false; }
        // A listener that has hung up is noticed when the socket is read.
        if (errno != EPIPE && errno != ECONNRESET) { kit::check(-1, "cannot pass shared memory"); }
    }
    link.rings = std::move(rings);
    large_rings_ += is_large ? 1 : 0;
    return true;
}

void Device::retry() {
    retry_timer_.clear();
    const std::chrono::seconds timeout(parameter(shortage_timeout));
    bool refused = false; // In this turn, after which it is no use asking for the other links.
    for (auto &[name, link] : links_) {
        if (link.state == Link::State::redialling) { dial(link); }
        if (link.state == Link::State::challenged && !refused) {
            answer(link);
            refused = link.state == Link::State::challenged;
        }
        if (link.state == Link::State::challenged && Clock::now() - *refused_since_ > timeout) {
            end(link, "cannot pass shared memory: this user has too many files in transit between "
                      "processes; raise ulimit -n");
        }
    }
    if (!refused) { refused_since_.reset(); }
}

void Device::bring_up(Link &link, bool dialler) {
    assert(link.state < Link::State::up && link.rings && active_.size() < active_.capacity());
    constexpr uint64_t scatter = 0x9e3779b97f4a7c15;
    const uint64_t sum = (host_.self.job + link.name.job) * scatter + host_.self.rank + link.name.rank;
    link.ticket = sum << 1 | 1;
    const size_t size_of_ring = link.rings.get_deleter().size / 2;
    link.out = reinterpret_cast<Ring *>(link.rings.get() + (dialler ? 0 : size_of_ring));
    link.in = reinterpret_cast<Ring *>(link.rings.get() + (dialler ? size_of_ring : 0));
    link.writer = RingWriter(link.out, size_of_ring - Ring::size_for(0));
    link.reader = RingReader(link.in, size_of_ring - Ring::size_for(0));
    open_direct_path(link);
    ucred credentials{};
    socklen_t size = sizeof credentials;
    getsockopt(link.socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    link.pid = credentials.pid;
    link.state = Link::State::up;
    active_.push_back(&link);
    std::swap(active_.back(), active_[lively_++]);
}

bool Device::serve_sockets() {
    const auto events = poller_.poll();
    for (const epoll_event &event : events) {
        const int fd = event.data.fd;
        Link *link = poller_.owner_of(fd);
        if (link != nullptr && link->state == Link::State::up) {
            read_signals(*link);
        } else if (link != nullptr) {
            continue_dial(*link);
        } else if (fd == listener_.get()) {
            accept_callers();
        } else if (fd == retry_timer_.fd()) {
            retry();
        } else {
            hear_caller(fd);
        }
    }
    return !events.empty();
}

} // namespace weft::sm
