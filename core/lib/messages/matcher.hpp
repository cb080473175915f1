// Matches messages with receives, each in the order in which they came.
//
// Both queues are plain lists, since a match is nearly always at or near the front. Entries that a
// search has to pass in numbers move to a hash index, so the total cost stays linear in any order.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "messages/request.hpp"
#include "messages/terms.hpp"

/// A message that arrived before its receive. An eager one has its payload right behind it.
struct weft_message : weft::Hook {
    /// Its place in the index, under one way of asking for it.
    struct Listing : weft::Hook {
        weft_message *message;
    };

    weft::Envelope envelope;
    weft::Channel *peer; ///< Null once that is gone.
    uint64_t size;
    uint64_t arrived = 0;
    std::unique_ptr<weft::wire::Terms> offer{};
    std::unique_ptr<std::array<Listing, 4>> listings{};
    uint64_t offer_key = 0;

    static weft_message &make(const weft::Envelope &envelope, weft::Channel &from, uint64_t size,
                              uint64_t room);
    void destroy();

    std::byte *payload() { return reinterpret_cast<std::byte *>(this + 1); }
};

namespace weft {

using Message = weft_message;

class Matcher {
public:
    List<Message> probed; ///< Taken by the program, which has yet to receive them.

    void post(Request &receive) {
        receive.stage = Stage::posted;
        receive.order = 0;
        posted_.push_back(receive);
    }

    /// Takes out the earliest receive that admits a message.
    Request *take_receive(const Envelope &message) {
        if (!posted_.empty() && posted_index_.empty() && posted_.front().envelope.admits(message))
            [[likely]] {
            return &posted_.pop_front();
        }
        return search_receives(message);
    }

    void withdraw(Request &receive);

    void keep(Message &message) { unexpected_.push_back(message); }

    /// For one whose sender may take it back.
    void keep_offer(Message &message);
    [[nodiscard]] Message *find_offer(const Channel &peer, uint32_t token) const;

    /// The earliest message that a receive admits.
    Message *find_message(const Envelope &receive) {
        if (unexpected_.empty() && unexpected_index_.empty()) [[likely]] { return nullptr; }
        return search_messages(receive);
    }

    void withdraw(Message &message);

    /// Copies, so that the caller may withdraw as it goes.
    std::vector<Request *> receives();
    std::vector<Message *> messages();

private:
    struct Hash {
        size_t operator()(const Envelope &envelope) const;
    };

    Request *search_receives(const Envelope &message);
    Message *search_messages(const Envelope &receive);

    // Everything in an index is older than everything in its list.
    List<Request> posted_;
    std::unordered_map<Envelope, List<Request>, Hash> posted_index_;
    List<Message> unexpected_;
    std::unordered_map<Envelope, List<Message::Listing>, Hash> unexpected_index_;
    std::unordered_map<uint64_t, Message *> offers_;
    uint64_t indexed_ = 0;
};

} // namespace weft
