#include "door.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace weft::hier {
namespace {

/// Idle strangers hold no more sockets than this. A rank that they crowd out dials again.
constexpr size_t max_callers = 64;

/// Few enough that a caller is heard before those behind it can evict it.
constexpr int accepts_at_once = 8;

} // namespace

Door::~Door() {
    for (const kit::Fd &listener : listeners_) { poller_.forget(listener.get()); }
}

void Door::add(kit::Fd listener) {
    poller_.watch(listener.get(), nullptr);
    listeners_.push_back(std::move(listener));
}

std::vector<Joiner> Door::admit() {
    std::vector<Joiner> joiners;
    callers_.remove_if([&](Caller &caller) {
        try {
            std::optional<Joiner> joiner = advance(caller);
            if (!joiner) { return !caller.link->problem().empty(); }
            joiners.push_back(std::move(*joiner));
        } catch (const Malformed &) {
            host_.log(&host_, WEFT_LOG_DEBUG, "hung up on a caller without the job's key");
        }
        return true;
    });
    for (const kit::Fd &listener : listeners_) { accept_from(listener); }
    return joiners;
}

void Door::accept_from(const kit::Fd &listener) {
    for (int i = 0; i < accepts_at_once; ++i) {
        kit::Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!socket) {
            // Linux reports the lack of an fd even if nobody waits, so only the first try means it.
            if (i == 0 && (errno == EMFILE || errno == ENFILE) && !evict()) {
                throw std::runtime_error(
                    "a leader needs a file descriptor for each rank of its host and "
                    "about 50 more; raise ulimit -n");
            }
            return;
        }
        if (callers_.size() >= max_callers) { evict(); }
        callers_.push_back({std::make_unique<Link>(poller_, std::move(socket)), std::nullopt});
    }
}

/// Hangs up on the oldest silent caller, or else the oldest.
bool Door::evict() {
    if (callers_.empty()) { return false; }
    const auto half = std::next(callers_.begin(), static_cast<long>(callers_.size() / 2));
    const auto silent =
        std::find_if(callers_.begin(), half, [](auto &caller) { return !caller.greeting; });
    callers_.erase(silent != half ? silent : callers_.begin());
    return true;
}

std::optional<Joiner> Door::advance(Caller &caller) {
    Link &link = *caller.link;
    while (const std::optional<Frame> frame = link.receive()) {
        Reader fields(frame->body);
        if (!caller.greeting && frame->type == Type::hello && fields.number() == magic) {
            const Greeting &greeting = caller.greeting.emplace(
                Greeting{fields.number(), rank_, std::string(fields.text()), Key::random_word(host_)});
            link.send(packet(Type::challenge, encode(rank_, greeting.listener_nonce,
                                                     key_.proof(Type::challenge, greeting))));
        } else if (caller.greeting && frame->type == Type::answer &&
                   key_.proves(Type::answer, *caller.greeting, fields.text())) {
            link.trust(caller.greeting->dialler);
        } else if (link.trusted() && frame->type == Type::join) {
            const uint32_t ranks = fields.number();
            std::string addresses(fields.text());
            return Joiner{std::move(caller.link), ranks, std::move(addresses)};
        } else {
            throw Malformed();
        }
    }
    return std::nullopt;
}

} // namespace weft::hier
