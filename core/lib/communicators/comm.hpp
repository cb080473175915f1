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

#include "communicators/group.hpp"

namespace weft {

using Comm = weft_comm;
class Communicators;

/// What a higher floor keeps with a communicator, and ends with it.
struct Attachment {
    virtual ~Attachment() = default;
};

/// What it keeps for a communicator and all its duplicates.
struct Family {
    uint64_t id; ///< That of the first.
    std::unique_ptr<Attachment> agreement{};
};

} // namespace weft

struct weft_comm {
    const uint64_t id;
    const int rank;
    int target_count;
    const weft::Group::Slot
        *targets; ///< Whom ranks in messages mean: the remote group if there is one.

    bool revoked = false;
    bool broken = false;                ///< For any other reason.
    std::optional<weft::Error> failure; ///< With either. It fails collectives.
    std::vector<int> failed;            ///< Members, in the order of the news.
    int acknowledged = 0;               ///< Of those.
    uint64_t follows = 0;               ///< The communicator with which it is revoked.
    weft_comm *root = this;             ///< For a plugin's subteam, the program's communicator.
    const std::shared_ptr<weft::Group> local;
    const std::shared_ptr<weft::Group> remote;
    std::string name;
    uint32_t references = 1;
    weft::Communicators &registry;
    bool id_recurs = false; ///< Another communicator may have the same after this one.
    std::shared_ptr<weft::Family> family;
    std::unique_ptr<weft::Attachment> team; ///< From its first collective.

    weft_comm(weft::Communicators &owner, uint64_t context, std::shared_ptr<weft::Group> own,
              std::shared_ptr<weft::Group> other, int own_rank, std::shared_ptr<weft::Family> kin = {});

    weft::Channel &target(int target_rank) const {
        const weft::Group::Slot &slot = targets[weft::Group::slot_of(target_rank)];
        return slot.rank == target_rank ? *slot.peer : (remote ? remote : local)->peer(target_rank);
    }

    [[nodiscard]] bool fails_wildcards() const {
        return revoked || (broken && (failed.empty() || acknowledged < std::ssize(failed)));
    }

    // Both groups as one list, in the same order on both sides.
    [[nodiscard]] int member_count() const { return local->size() + (remote ? remote->size() : 0); }
    [[nodiscard]] int first_local_member() const;
    [[nodiscard]] weft_name member_name(int index) const;
    [[nodiscard]] int index_of(weft_name member) const; ///< Or Members::absent.
    [[nodiscard]] weft::Channel &member(int index) const;
    [[nodiscard]] weft::Channel *known_member(int index) const; ///< Null if never needed.

    /// Calls `visit(channel, index)` for the members that this process has had need of.
    void for_each_known_member(const std::function<void(weft::Channel &, int)> &visit) const;

    /// The id for a communicator that all members make now.
    uint64_t next_child_id();

    /// The id for one that only its own members make.
    uint64_t next_child_id(const weft::Group &members, int tag);

    /// The id under which they can meet to choose one, so that no count has to be kept for the tag.
    [[nodiscard]] uint64_t meeting_id(const weft::Group &members, int tag) const;

    /// The id for one that members make in any order.
    [[nodiscard]] uint64_t keyed_child_id(uint64_t key) const;

    /// Counted apart from the children, which members may have made or not when a failure came.
    uint64_t next_vote_id();

private:
    [[nodiscard]] std::pair<weft::Group *, int> locate(int index) const;

    uint64_t children_ = 0;
    uint64_t votes_ = 0;
    std::map<uint64_t, uint64_t> children_by_group_;
};
