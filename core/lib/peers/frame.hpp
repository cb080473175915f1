// The frames that two processes exchange over a link. Each is one message of the transport.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::wire {

constexpr uint32_t max_ranks = 1U << 27;
constexpr size_t kind_count = 32; ///< That a header has room for.

/// What each kind puts in the header's `value` and `tag`, and after it.
enum class Kind : uint8_t {
    whole,     ///< An envelope; the payload.
    first,     ///< An envelope; the message's size. `next` frames follow with no envelope between.
    next,      ///< A piece of the message that `first` began.
    offer,     ///< An envelope; Terms with the size and the sender's token, then exposures for `get`.
    accept,    ///< The sender's token in `tag`; Terms with the range and the receiver's token, then
               ///< exposures for `put`.
    data,      ///< An offset and the receiver's token; a piece of an accepted message.
    finish,    ///< The sender's token in `tag`: the receiver has all that it wants.
    cancel,    ///< The sender's token in `tag`: drop the offer if it is not matched yet.
    cancelled, ///< The same token: it was not.
    restart,   ///< The receiver's token in `tag`: puts may be lost, so accept again; if `value` is 1,
               ///< for frames.
    ask,       ///< Bytes of credit that the sender lacks.
    grant,     ///< Bytes of credit; `tag` is 1 if this answers an `ask`.
    knock,     ///< A port's token; the context for the reply.
    broken,    ///< A context, a weft_error, and as the source 1 + the member that has failed, or 0;
               ///< the cause in words.
    vote,      ///< A vote, 1 if more pieces follow, and the member; a piece of a Vote::Note.
    departed,  ///< A context; how many collectives the sender ran on it before it finalized.
    inquiry,   ///< A context; a question about its collective, or if `tag` is 1 the answer.
    access,    ///< A window; see windows/frames.hpp.
    reply,     ///< A window; what its member answers.
    notice,    ///< The sender's host; a line for the user on the paths between the two.
    goodbye,   ///< No envelope follows, and the link's end is no death.

    // These concern one link, so a session neither counts nor replays them.
    hello,   ///< The sender's device; in a session, Session::Serials. It opens each link.
    probe,   ///< Nothing, but that its transport has to send it.
    resume,  ///< A position and an epoch: the session goes on here, from there.
    replay,  ///< The next bytes of the sender's log.
    confirm, ///< The position up to which the sender has received.
    ping,    ///< The same, and a request for a `pong`; padding.
    pong,    ///< The same.
    leave    ///< The link's end is no fault.
};

static_assert(static_cast<size_t>(Kind::leave) < kind_count);

/// As an envelope, `value` is the context. The byte order is the sender's: a job has only one.
struct Header {
    uint64_t value;
    uint32_t tag;
    uint32_t source_and_kind;

    static constexpr Header make(Kind kind, uint64_t value = 0, uint32_t tag = 0, uint32_t source = 0) {
        return {value, tag, source << 5 | static_cast<uint32_t>(kind)};
    }
    [[nodiscard]] constexpr Kind kind() const { return static_cast<Kind>(source_and_kind & 31); }
    [[nodiscard]] constexpr bool concerns_link() const { return kind() >= Kind::hello; }
    [[nodiscard]] std::string_view bytes() const {
        return {reinterpret_cast<const char *>(this), sizeof *this};
    }
    [[nodiscard]] constexpr int32_t source() const {
        return static_cast<int32_t>(source_and_kind >> 5);
    }
};

} // namespace weft::wire
