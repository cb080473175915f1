// Which teams get shared memory. Programs make communicators by the thousand, and use most of them
// little.
#pragma once

#include <weft/kit/coll_comm.hpp>

#include "agreement.hpp"

namespace weft::sm {

/// One team's claim on one kind of segment. The job's own communicator always has one. Any other earns
/// it by use, and gets it only while each member holds few.
class Admission {
public:
    /// `held` counts this process's segments of the kind.
    Admission(const weft_team &team, uint64_t price, int most, int &held)
        : price_(kit::is_lasting(team) ? 0 : price), ranks_(team.ranks), most_(most), held_(held),
          exempt_(kit::is_lasting(team)) {}
    Admission(const Admission &) = delete;
    ~Admission() { held_ -= counted_ ? 1 : 0; }

    /// Counts a call that could have used it, and says whether to ask now. It is the same on all ranks.
    bool is_due(const weft_call &call) {
        constexpr size_t worth_a_call = 8 << 10;
        const size_t length = call.operation == WEFT_COLL_ALLGATHERV // Its own differs by rank.
                                  ? kit::longest_block(kit::receive_blocks(call), ranks_)
                                  : call.length;
        earned_ += 1 + length / worth_a_call;
        return !barred_ && earned_ > price_;
    }

    /// All ranks ask together. `segment` stays null if it is refused.
    kit::Task ask(kit::Comm comm, size_t size, void *&segment) {
        counted_ = !exempt_ && held_ < most_;
        held_ += counted_ ? 1 : 0;
        bool refused = !exempt_ && !counted_;
        if (!exempt_) { co_await agree_on_largest(comm, refused); }
        if (!refused) {
            kit::Batch batch;
            comm.share(size, segment, batch);
            co_await batch;
            barred_ = segment == nullptr;
        }
        if (segment == nullptr) {
            held_ -= std::exchange(counted_, false) ? 1 : 0;
            price_ = 4 * earned_;
        }
    }

    /// The host could not share a segment, and is not asked again.
    [[nodiscard]] bool is_barred() const { return barred_; }

private:
    uint64_t earned_ = 0;
    uint64_t price_;
    int ranks_;
    int most_;
    int &held_;
    bool exempt_;
    bool counted_ = false;
    bool barred_ = false;
};

} // namespace weft::sm
