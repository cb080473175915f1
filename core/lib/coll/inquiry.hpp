// Finds out whether a collective stands still because its members disagree.
//
// Members with different sizes may choose different algorithms, and wait for messages that nobody
// sends. So a call that lasts asks those that it waits for what they called. It asks no others, since
// most long waits are only for a member that is late. Each chain of waits ends at such a member, at
// one that has finished the call, or at one that disagrees.
#pragma once

#include <set>

#include "communicators/registry.hpp"

namespace weft {

class Call;

class Inquiries {
public:
    using Peers = std::set<const Channel *>;

    explicit Inquiries(Communicators &communicators);

    /// To be called often while any collective runs.
    void review();

private:
    static void ask(const Call &call, const Peers &awaited);
    void on_question(Channel &peer, uint64_t context, std::string_view body);
    void on_finished(const Channel &peer, uint64_t context, uint64_t number);

    Communicators &communicators_;
    Clock::time_point next_review_;
};

} // namespace weft
