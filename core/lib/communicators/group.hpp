// Processes in rank order, and the way from a rank to its channel.
#pragma once

#include <map>
#include <memory>
#include <private/members.hpp>
#include <span>
#include <vector>

#include "messages/messenger.hpp"

namespace weft {

using Members = MemberList<weft_name>;

class Group {
public:
    /// A rank whose channel was needed lately.
    struct Slot {
        int rank = -1;
        Channel *peer = nullptr;
    };

    /// Up to so many ranks each have a slot of their own. Beyond, neighbours in a grid still seldom
    /// share one.
    static constexpr unsigned most_slots = 256;
    static unsigned slot_of(unsigned rank) { return (rank ^ rank >> 8 ^ rank >> 16) % most_slots; }

    const Members names;

    /// Other jobs' processes are taken from `source` if it has them. A name could find a new Channel,
    /// where those remember a death.
    Group(Messenger &messenger, Members members, const Group *source = nullptr);

    [[nodiscard]] int size() const { return names.size(); }
    [[nodiscard]] uint64_t fingerprint() const;
    [[nodiscard]] bool reaches_other_jobs() const { return !foreigners_.empty(); }

    [[nodiscard]] const Slot *slots() const { return slots_.data(); }
    Channel &peer(int rank);
    [[nodiscard]] Channel *known_peer(int rank) const; ///< By any group of this process.

    [[nodiscard]] std::shared_ptr<Group> subset(std::span<const int> ranks) const;

private:
    [[nodiscard]] Channel *foreigner(weft_name name) const;

    Messenger &messenger_;
    std::vector<Slot> slots_;
    std::map<weft_name, ChannelReference> foreigners_;
};

} // namespace weft
