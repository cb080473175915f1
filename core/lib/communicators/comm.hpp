// Communicators: groups of processes, and a context that keeps their messages apart.
//
// A context is a 64-bit hash of how the communicator came about, starting from the job's id, so members
// agree on it without communication and jobs need no common counter.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "messages/messenger.hpp"

namespace weft {

using Comm = weft_comm;
class Communicators;

/// What a higher floor keeps with a communicator, and ends with it.
struct Attachment {
    virtual ~Attachment() = default;
};

class Group {
public:
    const std::vector<weft_name> names;

    /// `peers` holds those known already. A name could find a new Channel, where these remember a
    /// death.
    Group(Messenger &messenger, std::vector<weft_name> members, std::vector<Channel *> peers = {});

    [[nodiscard]] int size() const { return static_cast<int>(names.size()); }
    [[nodiscard]] uint64_t fingerprint() const;
    [[nodiscard]] bool reaches_other_jobs() const { return !foreigners_.empty(); }

    /// Null for a peer that has not been needed yet.
    [[nodiscard]] Channel *const *table() const { return peers_.data(); }
    Channel &peer(int rank);
    [[nodiscard]] Channel *known_peer(int rank) const; ///< By any group of this process.

    [[nodiscard]] std::shared_ptr<Group> subset(std::span<const int> ranks) const;

private:
    Messenger &messenger_;
    std::vector<Channel *> peers_;
    std::vector<ChannelReference> foreigners_;
};

} // namespace weft

struct weft_comm {
    const uint64_t id;
    const int rank;
    int target_count;
    weft::Channel *const *targets; ///< Whom ranks in messages mean: the remote group if there is one.

    std::optional<weft::Error> failure; ///< It fails collectives and wildcard receives.
    weft_comm *root = this;             ///< For a plugin's subteam, the program's communicator.
    const std::shared_ptr<weft::Group> local;
    const std::shared_ptr<weft::Group> remote;
    std::string name;
    uint32_t references = 1;
    weft::Communicators &registry;
    std::unique_ptr<weft::Attachment> team; ///< From its first collective.

    weft_comm(weft::Communicators &owner, uint64_t context, std::shared_ptr<weft::Group> own,
              std::shared_ptr<weft::Group> other, int own_rank);

    weft::Channel &target(int target_rank) const {
        weft::Channel *peer = targets[target_rank];
        return peer != nullptr ? *peer : (remote ? remote : local)->peer(target_rank);
    }

    // Both groups as one list, in the same order on both sides.
    [[nodiscard]] int member_count() const { return local->size() + (remote ? remote->size() : 0); }
    [[nodiscard]] int first_local_member() const;
    [[nodiscard]] weft_name member_name(int index) const;
    [[nodiscard]] weft::Channel &member(int index) const;
    [[nodiscard]] weft::Channel *known_member(int index) const; ///< Null if never needed.

    /// The id for a communicator that all members make now.
    uint64_t next_child_id();

    /// The id for one that only its own members make.
    uint64_t next_child_id(const weft::Group &members, int tag);

    /// The id for one that members make in any order.
    [[nodiscard]] uint64_t keyed_child_id(uint64_t key) const;

private:
    [[nodiscard]] std::pair<weft::Group *, int> locate(int index) const;

    uint64_t children_ = 0;
    std::map<uint64_t, uint64_t> children_by_group_;
};
