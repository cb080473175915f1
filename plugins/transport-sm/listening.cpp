// Taking dials from a socket that any process on the host can reach.
#include <algorithm>
#include <cassert>

#include "device.hpp"
#include "rendezvous.hpp"

namespace weft::sm {
namespace {

constexpr char welcome = 'h';
constexpr const char *refusing = "cannot accept a connection";

} // namespace

void Device::listen() {
    listener_ = make_socket();
    const kit::LocalAddress address = address_of(host_.self);
    kit::check(bind(listener_.get(), address.get(), address.size()), "cannot bind a Unix socket");
    kit::check(::listen(listener_.get(), SOMAXCONN), "cannot listen on a Unix socket");
    poller_.add(listener_.get());
}

void Device::accept_callers() {
    const size_t most = std::clamp<size_t>(kit::file_limit() / 4, 4, 512);
    const auto take = [&](kit::Fd socket) {
        if (callers_.size() >= most) { evict_caller(); }
        std::list<Caller> fresh;
        fresh.emplace_back(poller_).socket.reset(std::move(socket));
        fresh.back().socket.watch();
        callers_.splice(callers_.end(), fresh);
        hear(std::prev(callers_.end()));
    };
    const auto make_room = [&] {
        if (evict_caller()) { return; }
        warn_once(refusing, kit::Reason(kit::no_files_left()));
        spare_.lend([&] { kit::accept_one(listener_.get()).reset(); });
    };
    try {
        kit::accept_some(listener_.get(), most / 2, take, make_room);
    } catch (const std::exception &error) { warn_once(refusing, kit::Reason(error)); }
}

/// Strangers give way, the silent first, so that they cannot use up the descriptors.
bool Device::evict_caller() {
    if (callers_.empty()) { return false; }
    auto victim =
        std::find_if(callers_.begin(), callers_.end(), [](Caller &one) { return !one.challenged; });
    if (victim == callers_.end()) { victim = callers_.begin(); }
    hang_up(victim->socket);
    callers_.erase(victim);
    return true;
}

void Device::hear_caller(int fd) {
    const auto caller = std::find_if(callers_.begin(), callers_.end(),
                                     [&](Caller &one) { return one.socket.get() == fd; });
    if (caller != callers_.end()) { hear(caller); }
}

void Device::hear(std::list<Caller>::iterator caller) {
    const bool kept = spare_.lend([&] { return continue_call(*caller); });
    const bool admitted = kept && caller->rings && admit(*caller);
    if (kept && !admitted) { return; }
    hang_up(caller->socket);
    callers_.erase(caller);
}

/// Takes the next step of the handshake, and says whether the caller is worth keeping.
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
        const bool is_large = lseek(file.get(), 0, SEEK_END) == pair_size(Ring::capacity);
        caller.rings =
            kit::map_shared_file(file, pair_size(is_large ? Ring::capacity : Ring::small_capacity));
    } catch (const std::exception &error) {
        warn_once(refusing, kit::Reason(error));
        return false;
    }
    return true;
}

/// Makes a proven caller the link to its process. False if it has to wait for an older link to go, or
/// has lost to this one's dial.
bool Device::admit(Caller &caller) {
    assert(caller.rings);
    const weft_name name = caller.challenge.dialler;
    const bool known = links_.contains({name.job, name.rank});
    Link *link = nullptr;
    try {
        link = &add_link(name);
        const bool own_dial_wins =
            link->state == Link::State::answered && weft_name_before(host_.self, name) != 0;
        if (link->state >= Link::State::up || own_dial_wins) { return false; }

        hang_up(link->socket);
        link->socket.reset(caller.socket.release());
        link->socket.watch();
    } catch (const std::exception &error) {
        warn_once(refusing, kit::Reason(error));
        if (!known) {
            links_.erase({name.job, name.rank});
        } else if (link != nullptr) {
            end(*link, kit::Reason(error));
        }
        return true;
    }

    link->rings = std::move(caller.rings);
    ::send(link->socket.get(), &welcome, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    bring_up(*link, false);
    if (known) {
        host_.connected(link->peer);
    } else {
        link->peer = host_.accepted(&host_, name, kit::handle(*link));
    }
    return true;
}

} // namespace weft::sm
