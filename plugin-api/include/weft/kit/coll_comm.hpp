// The host's services for a collective call, as things that a Task can await.
//
//   Task barrier(Comm comm) {
//       for (int distance = 1; distance < comm.size(); distance *= 2) {
//           co_await comm.exchange(to(comm.ahead(distance)), from(comm.behind(distance)));
//       }
//   }
//
// Messages between two ranks match in the order started.
#pragma once

#include <weft/plugin/coll.h>

#include <cassert>
#include <stdexcept>
#include <weft/kit/coll_bytes.hpp>
#include <weft/kit/task.hpp>

namespace weft::kit {

struct Outgoing {
    int rank;
    ConstBytes data;
};

struct Incoming {
    int rank;
    Bytes data;
};

inline Outgoing to(int rank, ConstBytes data = {}) { return {rank, data}; }
inline Incoming from(int rank, Bytes data = {}) { return {rank, data}; }

/// A call to nest. A form with blocks gets them afterwards.
inline weft_call nested(weft_operation operation, ConstBytes send = {}, void *receive = nullptr,
                        int root = 0, const weft_reducer *reducer = nullptr) {
    return {.size = sizeof(weft_call),
            .operation = operation,
            .root = root,
            .send = send.data(),
            .receive = receive,
            .length = send.size(),
            .receive_length = send.size(),
            .send_blocks = nullptr,
            .receive_blocks = nullptr,
            .reducer = reducer,
            .state = nullptr,
            .sizes = 0};
}

inline weft_call nested_bcast(Bytes data, int root) {
    return nested(WEFT_COLL_BCAST, data, data.data(), root);
}

/// Work that has been started. Await it, as often as needed, before it or its buffers go.
class Batch {
public:
    Batch() = default;
    Batch(const Batch &) = delete;
    Batch &operator=(const Batch &) = delete;

    auto operator co_await() const {
        return until([this] { return pending_ == 0; });
    }

private:
    friend class Comm;
    weft_pending pending_ = 0;
};

/// One call's view of a team.
class Comm {
public:
    Comm(const weft_coll_host &host, const weft_team &team, weft_call &call)
        : host_(&host), team_(&team), call_(&call) {}

    [[nodiscard]] const weft_team &team() const { return *team_; }
    [[nodiscard]] const weft_call &call() const { return *call_; }
    [[nodiscard]] int rank() const { return team_->rank; }
    [[nodiscard]] int size() const { return team_->ranks; }

    /// Round the ring, by at most `size()`.
    [[nodiscard]] int ahead(int distance) const { return behind(size() - distance); }
    [[nodiscard]] int behind(int distance) const {
        assert(distance >= 0 && distance <= size());
        return rank() - distance + (distance > rank() ? size() : 0);
    }

    /// The first `length` bytes of the call's buffers.
    [[nodiscard]] ConstBytes input() const { return Range{0, call_->length}.of(call_->send); }
    [[nodiscard]] Bytes output() const { return Range{0, call_->length}.of(call_->receive); }

    /// The call's data, in runs that do not split an element of a reduction.
    [[nodiscard]] Segments segments(size_t limit) const {
        return {call_->length, limit, call_->reducer != nullptr ? call_->reducer->element : 1};
    }

    /// out = left (op) right.
    void reduce(const std::byte *left, const std::byte *right, Bytes out) const {
        assert(out.empty() || out.size() % call_->reducer->element == 0);
        call_->reducer->apply(call_->reducer, left, right, out.data(), out.size());
    }

    /// Combines this rank's data with what came from `peer`, the lower rank's on the left.
    void fold(const std::byte *own, int peer, const std::byte *theirs, Bytes out) const {
        assert(peer != rank());
        if (peer < rank()) {
            reduce(theirs, own, out);
        } else {
            reduce(own, theirs, out);
        }
    }

    void start(const Outgoing &message, Batch &batch) const {
        host_->send(call_, message.rank, message.data.data(), message.data.size(), &batch.pending_);
    }
    void start(const Incoming &message, Batch &batch) const {
        host_->receive(call_, message.rank, message.data.data(), message.data.size(), &batch.pending_);
    }
    void start(const weft_call &inner, Batch &batch) const {
        host_->run(call_, team_, &inner, &batch.pending_);
    }
    void share(size_t length, void *&segment, Batch &batch) const {
        host_->share(call_, length, &segment, &batch.pending_);
    }

    /// Starts its work when it is made.
    class [[nodiscard]] Step : public Task::Polled<Step> {
    public:
        template <class... Work> explicit Step(const Comm &comm, const Work &...work) {
            (comm.start(work, batch_), ...);
        }
        [[nodiscard]] bool await_ready() const { return batch_.pending_ == 0; }

    private:
        Batch batch_;
    };

    Step send(int rank, ConstBytes data = {}) const { return Step(*this, to(rank, data)); }
    Step receive(int rank, Bytes data = {}) const { return Step(*this, from(rank, data)); }

    /// The send goes first, since the peer is waiting for it.
    Step exchange(const Outgoing &out, const Incoming &in) const { return Step(*this, out, in); }

    /// Has the best offer run a collective on this team. `run(call())` passes this call on.
    Step run(const weft_call &inner) const { return Step(*this, inner); }

    /// The same call's view of a subteam, which serves only to run collectives.
    [[nodiscard]] Comm on(const weft_team &subteam) const { return {*host_, subteam, *call_}; }

private:
    const weft_coll_host *host_;
    const weft_team *team_;
    weft_call *call_;
};

/// weft_call::sizes, for which a 1.0 host has only the length.
inline uint64_t sizes_of(const weft_call &call) {
    return WEFT_HAS(weft_call, &call, sizes) ? call.sizes : call.length + 1;
}

/// Whether `rank`, whose sizes_of are `theirs`, agrees with the call. If not, the call fails.
inline bool check_sizes(const weft_coll_host &host, weft_call &call, int rank, uint64_t theirs) {
    const uint64_t own = sizes_of(call);
    if (own == theirs || own == 0 || theirs == 0) [[likely]] { return true; }
    if (!WEFT_HAS(weft_coll_host, &host, disagree)) {
        throw std::runtime_error("the ranks disagree about its size");
    }
    host.disagree(&call, rank, theirs);
    return false;
}

/// As in weft_team. A 1.0 host does not say.
inline int ranks_per_host(const weft_team &team) {
    return WEFT_HAS(weft_team, &team, ranks_per_host) ? team.ranks_per_host : 0;
}
inline bool is_lasting(const weft_team &team) {
    return !WEFT_HAS(weft_team, &team, lasting) || team.lasting != 0;
}

/// Whether a reduction has to group its operands as weft_team::reproducible describes.
inline bool has_fixed_grouping(const weft_team &team, const weft_reducer &reducer) {
    return team.reproducible != 0 && (reducer.flags & WEFT_REDUCER_EXACT) == 0;
}

inline bool commutes(const weft_reducer &reducer) {
    return (reducer.flags & WEFT_REDUCER_COMMUTATIVE) != 0;
}

} // namespace weft::kit
