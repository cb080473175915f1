// A communicator as its collectives see it: who is where, and which plugin offers what.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <vector>
#include <weft/kit/shared_memory.hpp>

#include "coll/placement.hpp"
#include "coll/roster.hpp"
#include "communicators/comm.hpp"

namespace weft {

class Call;
class Collectives;
struct Team;

constexpr size_t operation_count = WEFT_COLL_EXSCAN + 1;
const char *operation_name(weft_operation operation);

/// Calls that run one after another.
struct CallQueue {
    Call *current = nullptr;
    List<Call> waiting;
    uint64_t started = 0;
};

/// What a plugin holds in place of the communicator.
struct TeamView : weft_team {
    Team *team = nullptr;
    CollPlugin *coll = nullptr;
};

struct Module {
    TeamView view;
    const weft_coll_ops &ops;
    weft_module *handle = nullptr;
};

/// What the members of a communicator settle once, for it and its duplicates.
struct Agreement final : Attachment {
    std::shared_ptr<const Roster> roster; ///< Null until it is settled.
    Placement placement;                  ///< Of the local group.
    bool begun = false;
    std::optional<Error> failure;

    static Agreement &of(const Comm &comm);

    /// Settles it for a communicator of some ranks of `whole`, without a word.
    void inherit(const Agreement &whole, std::span<const int> ranks);
};

struct Team final : Attachment {
    struct Departure {
        uint64_t calls = UINT64_MAX;
        std::string member;
    };

    Collectives &collectives;
    Comm &comm;
    CallQueue calls;
    Departure departure; ///< Of the member that finalized after the fewest calls.
    std::array<std::vector<Module *>, operation_count> offers; ///< By falling priority.
    bool attached = false;
    Clock::duration *waited = nullptr; ///< In the profile, if there is one.

    Agreement &agreement;
    std::list<Module> modules;
    std::vector<std::pair<const Plugin *, std::string>>
        declined; ///< Plugins of the roster that offer nothing, and why.

    std::map<uint64_t, std::unique_ptr<Comm>> subteams;
    TeamView as_subteam{};
    std::vector<kit::Mapping> segments;
    std::vector<uint64_t> bells; ///< Of the members, once they have shared a file.

    Team(Collectives &owner, Comm &on) : collectives(owner), comm(on), agreement(Agreement::of(on)) {}
    ~Team() override;

    /// Null before the communicator's first collective.
    static Team *of(const Comm &comm) { return static_cast<Team *>(comm.team.get()); }
    static Team &of(const weft_team *view) { return *static_cast<const TeamView *>(view)->team; }

    [[nodiscard]] const Roster &roster() const { return *agreement.roster; }

    /// Collects the plugins' offers. The members must have agreed.
    void attach_plugins();
};

const weft_team *make_subteam(const weft_team *team, const int32_t *ranks, int32_t count,
                              uint32_t label);

} // namespace weft
