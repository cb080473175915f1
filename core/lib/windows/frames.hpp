// The frames of a window. A header's `value` is the window, and its source the sender's rank.
//
// A target serves each frame as it comes and keeps nothing of it. Replies go in the order of the
// frames, but for `locked`.
#pragma once

#include <weft/weft.h>

#include <cstddef>
#include <cstdint>

namespace weft::wire {

/// The values of weft_action, and these.
enum Verb : uint8_t {
    check = WEFT_COMPARE_SWAP + 1, ///< Has blocks, which later frames of the same access will reach.
    flush,                         ///< Asks for `done`.
    lock,                          ///< Asks for `locked`.
    unlock,                        ///< Asks for `done`.
};

/// The tag of an `access` frame. Its body is `blocks` weft_blocks, and then the data for them.
struct Command {
    uint32_t verb : 4 = 0;
    uint32_t which : 4 = 0;     ///< A weft_operator, or a weft_lock_mode.
    uint32_t type : 5 = 0;      ///< A weft_type, or the logarithm of an element's size.
    uint32_t fetches : 1 = 0;   ///< Asks for the old bytes, as `data`.
    uint32_t continues : 1 = 0; ///< It is not its access's first frame.
    uint32_t impatient : 1 = 0; ///< See FairLock::Claim.
    uint32_t confirms : 1 = 0;  ///< Asks for `done`, which spares a flush its own frame.
    uint32_t blocks : 15 = 0;
};

/// The tag of a `reply` frame.
enum class Reply : uint8_t {
    data,    ///< The next bytes that were asked for.
    skipped, ///< How many bytes will not come, since their access was refused.
    refused, ///< Why an access was, in words.
    done,
    locked, ///< Empty, or why the lock will never be free.
};

/// The most that one frame may have, and ask for.
constexpr size_t most_blocks = 1024;
constexpr uint64_t longest_fetch = uint64_t{1} << 20;

} // namespace weft::wire
