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
#include <unordered_map>
#include <vector>

#include "coll/team.hpp"
#include "peers/directory.hpp"

namespace weft {

class Group {
public:
    const std::vector<weft_name> names;

    /// `peers` holds those known already. A name could find a new Peer, where these remember a death.
    explicit Group(std::vector<weft_name> members, std::vector<Peer *> peers = {});

    [[nodiscard]] int size() const { return static_cast<int>(names.size()); }
    [[nodiscard]] bool reaches_other_jobs() const { return !foreigners_.empty(); }

    /// Null for a peer that has not been needed yet.
    [[nodiscard]] Peer *const *table() const { return peers_.data(); }
    Peer &peer(int rank);

    [[nodiscard]] std::shared_ptr<Group> subset(std::span<const int> ranks) const;

private:
    std::vector<Peer *> peers_;
    std::vector<PeerReference> foreigners_;
};

} // namespace weft

struct weft_comm {
    const uint64_t id;
    const int rank;
    int target_count;
    weft::Peer *const *targets; ///< Whom ranks in messages mean: the remote group if there is one.

    std::optional<weft::Error> failure; ///< It fails collectives and wildcard receives.
    weft_comm *root = this;             ///< For a plugin's subteam, the program's communicator.
    const std::shared_ptr<weft::Group> local;
    const std::shared_ptr<weft::Group> remote;
    std::string name;
    uint32_t references = 1;
    weft::Team team;

    weft_comm(uint64_t context, std::shared_ptr<weft::Group> own, std::shared_ptr<weft::Group> other,
              int own_rank);

    weft::Peer &target(int target_rank) const {
        weft::Peer *peer = targets[target_rank];
        return peer != nullptr ? *peer : (remote ? remote : local)->peer(target_rank);
    }

    // Both groups as one list, in the same order on both sides.
    [[nodiscard]] int member_count() const { return local->size() + (remote ? remote->size() : 0); }
    [[nodiscard]] int first_local_member() const;
    [[nodiscard]] weft_name member_name(int index) const;
    [[nodiscard]] weft::Peer &member(int index) const;
    [[nodiscard]] weft::Peer *known_member(int index) const; ///< Null if never needed.

    /// The id for a communicator that all members make now.
    uint64_t next_child_id();

    /// The id for one that only its own members make.
    uint64_t next_child_id(const weft::Group &members, int tag);

private:
    [[nodiscard]] std::pair<weft::Group *, int> locate(int index) const;

    uint64_t children_ = 0;
    std::map<uint64_t, uint64_t> children_by_group_;
};

namespace weft {

using Comm = weft_comm;

/// Those that the program holds or that have a collective under way, by id.
std::unordered_map<uint64_t, std::unique_ptr<Comm>> &communicators();

/// This process must be in `local`.
Comm &make_communicator(uint64_t id, std::shared_ptr<Group> local, std::shared_ptr<Group> remote = {});
void release(Comm &comm);

/// Keeps a communicator through a blocking call, during which another thread may free it.
class CommReference {
public:
    explicit CommReference(Comm &comm) : comm_(comm) { ++comm.references; }
    CommReference(const CommReference &) = delete;
    CommReference &operator=(const CommReference &) = delete;
    ~CommReference() {
        if (comm_.references > 1) [[likely]] {
            --comm_.references;
        } else {
            release(comm_);
        }
    }

private:
    Comm &comm_;
};

void make_first_communicators();
void free_communicators();

Comm *split(Comm &comm, int color, int key);
Comm &merge(Comm &inter, bool high);

/// Fails a communicator's collectives and wildcard receives, now and later, and passes the news on.
void break_communicator(Comm &comm, const Error &error);
void break_communicators_of(const Peer &dead);
void on_broken(uint64_t context, const Error &error);

/// A collective in shared memory has no message that could fail. So a process that finalizes tells its
/// neighbours how many it has run, and a later one breaks the communicator: true if one has now.
void announce_departure();
void on_departure(const Peer &peer, uint64_t context, uint64_t calls);
bool break_deserted();

/// Applies what is known of deaths to a communicator that is new.
void inherit_failures(Comm &comm);

} // namespace weft
