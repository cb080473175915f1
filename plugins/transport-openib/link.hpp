// A connection to one process.
#pragma once

#include <weft/kit/handshake.h>
#include <weft/plugin/ext/rma.h>

#include "carrier.hpp"
#include "sounder.hpp"

namespace weft::openib {

/// What a work request holds until it completes.
struct Work {
    std::byte *buffer = nullptr;
    void *context = nullptr; ///< The host's, for a `get` or an operation on a window.
    decltype(weft_rma_operation::done) done = nullptr;
    void *result = nullptr; ///< Where `length` bytes of `buffer` go before `done`.
    uint32_t length = 0;
    bool is_get = false;
};

struct Link {
    enum class State : uint8_t {
        connecting,
        open,
        leaving, ///< Our goodbye is on its way.
        failed,  ///< The host has yet to hear of it.
        ended,
    };

    /// What each end may send before it has been granted anything.
    static constexpr uint32_t first_credits = 8;

    Link(weft_name self, weft_name other) : name(other), wireup(weft_name_before(self, other) != 0) {}

    [[nodiscard]] uint64_t outstanding() const { return posted - completed; }
    Work &work(uint64_t number) { return ring[number & (ring.size() - 1)]; }

    State state = State::connecting;
    bool held = false; ///< The host awaits `flushed`.
    uint32_t credits = first_credits;
    uint32_t owed = 0;    ///< Credits that the peer has yet to be told of.
    uint32_t buffers = 0; ///< Send buffers in use.

    // Work requests are numbered from 1, and complete in that order.
    uint64_t posted = 0;
    uint64_t signalled = 0;
    uint64_t completed = 0;
    std::vector<Work> ring;

    weft_peer *peer = nullptr; ///< Null while the host knows nothing of the link.
    Owned<ibv_qp> pair;

    weft_name name;
    Address address; ///< Known only if the host dialled.
    Wireup wireup;
    std::unique_ptr<Call> call;
    Message sent; ///< Our request or reply.
    Sounding sounding;
    Clock::time_point dialled = Wireup::never;
    Clock::time_point give_up = Wireup::never;
    Clock::time_point next_probe = Wireup::never;
    std::string reason; ///< Why it failed.
};

} // namespace weft::openib
