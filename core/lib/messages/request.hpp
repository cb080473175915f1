// An operation under way.
#pragma once

#include <weft/plugin/coll.h>
#include <weft/weft.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/list.hpp"
#include "peers/frame.hpp"

namespace weft {

class Chain;
class Channel;
class Unpacker;
struct Work;
struct Bulk;
using Request = weft_request;

/// What a receive matches on. A negative tag or source matches any.
struct Envelope {
    uint64_t context = 0;
    int32_t tag = 0;
    int32_t source = 0;

    bool operator==(const Envelope &) const = default;

    static Envelope of(const wire::Header &header) {
        return {header.value, static_cast<int32_t>(header.tag), header.source()};
    }

    [[nodiscard]] wire::Header header(wire::Kind kind) const {
        return wire::Header::make(kind, context, static_cast<uint32_t>(tag),
                                  static_cast<uint32_t>(source));
    }

    [[nodiscard]] bool admits(const Envelope &message) const {
        return context == message.context && (tag == message.tag || tag < 0) &&
               (source == message.source || source < 0);
    }
};

/// Copies without a call when it is as short as the messages whose latency counts.
inline void copy_bytes(void *to, const void *from, size_t size) {
    if (size - 8 <= 8) {
        std::memcpy(to, from, 8);
        std::memcpy(static_cast<char *>(to) + size - 8, static_cast<const char *>(from) + size - 8, 8);
    } else if (size != 0) {
        std::memcpy(to, from, size);
    }
}

struct Buffer {
    void *data = nullptr; ///< With a packer, its context.
    uint64_t size = 0;
    const weft_packer *packer = nullptr;

    [[nodiscard]] std::byte *at(uint64_t offset) const {
        return static_cast<std::byte *>(data) + offset;
    }

    /// Receives a message of any size by appending it to `text`.
    static Buffer growing(std::string &text);
    static Buffer of(std::string_view text) { return {const_cast<char *>(text.data()), text.size()}; }

    /// A piece of it, which with a packer is put in `bounce`.
    [[nodiscard]] const void *read(uint64_t offset, size_t length,
                                   std::vector<std::byte> &bounce) const {
        if (packer == nullptr) { return at(offset); }
        if (bounce.size() < length) { bounce.resize(length); }
        if (length > 0) { packer->pack(data, offset, bounce.data(), length); }
        return bounce.data();
    }

    /// Drops what lies past the end.
    void write(uint64_t offset, const void *piece, size_t length) const {
        if (offset >= size) { return; }
        length = length < size - offset ? length : size - offset;
        if (packer == nullptr) [[likely]] {
            copy_bytes(at(offset), piece, length);
        } else if (length > 0) {
            packer->unpack(data, offset, piece, length);
        }
    }
};

enum class Stage : uint8_t {
    done,
    other,    ///< A collective, a join, a chain or a probe.
    deferred, ///< Over, but for a callback that the progress thread may not run.
    programs, ///< The program will complete it.

    // Of a receive.
    posted,     ///< In the matcher.
    assembling, ///< Takes the pieces of an eager message.
    accepted,   ///< Takes the pieces of an offered message.
    finishing,  ///< In the peer's backlog, to tell the sender.

    // Of a send.
    queued,     ///< In the peer's backlog, not begun.
    streaming,  ///< There, with the rest of an eager message.
    delivering, ///< There, with the rest of an accepted message.
    announcing, ///< There, as a frame that needs no credit.
    offered,    ///< Waits for the receiver.

    // Of either.
    transferring, ///< Drives `get` or `put`.
    held,         ///< Its last frame is with the transport, but has not left.
};

/// Where a message stands that does not travel in one frame.
struct Passage {
    uint64_t length; ///< Of what travels.
    uint64_t moved;
    uint32_t token; ///< Ours, or 0.
    uint32_t remote_token;
};

/// What few requests need.
struct Extras {
    std::unique_ptr<Error> error;
    std::shared_ptr<Bulk> bulk;
    std::shared_ptr<Chain> chain;
    std::shared_ptr<Unpacker> unpacker;
    wire::Header header{}; ///< Of an announcement,
    std::string text;      ///< and its payload.
    void (*callback)(void *, const weft_status *) = nullptr;
    void *context = nullptr;
    bool cancelling = false;
    bool packs_in_foreground = false; ///< The progress thread may not run its packer.
};

} // namespace weft

struct weft_request : weft::Hook {
    weft::Stage stage = weft::Stage::other;
    bool sending = false;
    bool synchronous = false;
    bool orphan = false; ///< Nobody waits for it, so it frees itself.
    bool joins = false;  ///< The program holds it in place of its children.
    uint32_t children = 0;

    weft::Envelope envelope;
    weft::Buffer buffer;
    weft::Channel *peer = nullptr;
    weft_status status{WEFT_ANY_SOURCE, WEFT_ANY_TAG, WEFT_SUCCESS, 0, 0};

    weft_request *parent = nullptr; ///< Inherits its error.
    std::unique_ptr<weft::Extras> extras;

    // Set by the stage that needs them, since a receive should not pay for more stores.
    weft_pending *pending; ///< With a parent.
    uint64_t order;        ///< Among the receives in the matcher's index.
    weft::Passage passage;
    weft::Work *call; ///< Of a collective, whose children have a `pending`.

    explicit weft_request(weft::Stage first = weft::Stage::other) : stage(first) {}
    weft_request(const weft::Envelope &key, const weft::Buffer &bytes, weft::Channel *with)
        : envelope(key), buffer(bytes), peer(with) {}

    [[nodiscard]] bool done() const { return stage == weft::Stage::done; }
    [[nodiscard]] bool in_collective() const { return parent != nullptr && pending != nullptr; }
    [[nodiscard]] weft::Chain *chain() const { return extras ? extras->chain.get() : nullptr; }
    weft::Extras &more();

    [[nodiscard]] const weft::Error &error() const {
        assert(status.error != WEFT_SUCCESS);
        return *extras->error;
    }

    /// The request that the program holds in its place, if it was joined with others.
    [[nodiscard]] const weft_request &whole() const {
        return parent != nullptr && parent->joins ? parent->whole() : *this;
    }

    /// Keeps the first error, for when the request completes.
    void set_error(const weft::Error &error);

    /// Makes `child` count towards this request, and free itself.
    void adopt(weft_request &child, weft_pending *counter);
};
