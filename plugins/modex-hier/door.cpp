#include "door.hpp"

#include <algorithm>
#include <weft/kit/acceptor.hpp>

namespace weft::hier {
namespace {

/// Idle strangers hold no more sockets than this. A rank that they crowd out dials again.
constexpr size_t max_callers = 64;

/// Few enough that a caller is heard before those behind it can evict it.
constexpr size_t accepts_at_once = 8;

} // namespace

void Door::add(kit::Fd listener) {
    Watched &watched = listeners_.emplace_back(poller_);
    watched.reset(std::move(listener));
    watched.watch();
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
    for (const Watched &listener : listeners_) { accept_from(listener.get()); }
    return joiners;
}

void Door::accept_from(int listener) {
    const auto take = [&](kit::Fd socket) {
        if (callers_.size() >= max_callers) { evict(); }
        callers_.push_back({std::make_unique<Link>(poller_, std::move(socket)), std::nullopt});
    };
    const auto make_room = [&] {
        if (evict()) { return; }
        throw std::runtime_error("a leader needs a file descriptor for each rank of its host and "
                                 "about 50 more; raise ulimit -n");
    };
    kit::accept_some(listener, accepts_at_once, take, make_room);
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
