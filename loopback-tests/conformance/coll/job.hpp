// A rank of a real job, in which the plugin under test has the first say on every collective.
#pragma once

#include <weft/weft.h>

#include <functional>

#include "rank.hpp"

namespace conform {

/// The ranks of a job on three hosts, and the host of each.
inline constexpr std::array<int, 9> host_of_rank{0, 0, 0, 0, 0, 1, 1, 2, 2};

/// Ranks of the job, in the order of a communicator. An intercommunicator has a second list.
struct Members {
    std::vector<int> first;
    std::vector<int> second{};
};

struct Group {
    weft_comm *comm;
    int rank;
    int size;
    int remote; ///< 0 for an intracommunicator.
    int side;   ///< 1 in an intercommunicator's second group.
    uint64_t offers;
    std::string name;
};

class Job {
public:
    enum class Hosts { one, three };

    /// Sets the variables that select the plugin, calls `adjust`, and joins the job.
    Job(Rank &own, Hosts hosts, const std::function<void()> &adjust = {});

    /// Calls `body` on the members while the others wait.
    void on(const Members &members, const std::function<void(const Group &)> &body);

    /// Reports which operations the plugin served, and finalizes.
    void finish();

    void require_success(weft_error error, std::string_view what);

    Rank &rank;

private:
    Group make_group(const Members &members);
    uint64_t combine(uint64_t bits);

    Hosts hosts_;
    int groups_ = 0;
};

} // namespace conform
