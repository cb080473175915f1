#include "messages/matcher.hpp"

#include "base/hash.hpp"
#include "messages/channel.hpp"

using namespace weft;

Message &Message::make(const Envelope &envelope, Channel &from, uint64_t size, uint64_t room) {
    return *new (::operator new(sizeof(Message) + room)) Message{{}, envelope, &from, size};
}

void Message::destroy() {
    this->~Message();
    ::operator delete(this);
}

namespace weft {
namespace {

constexpr size_t longest_scan = 16;

/// The four receives that admit a message. The first is its own envelope.
std::array<Envelope, 4> patterns_of(const Envelope &message) {
    const auto [context, tag, source] = message;
    return {{message,
             {context, WEFT_ANY_TAG, source},
             {context, tag, WEFT_ANY_SOURCE},
             {context, WEFT_ANY_TAG, WEFT_ANY_SOURCE}}};
}

/// The first item that fits. If it lies deep, those before it go to `index`.
template <class Item, class Fits, class Index> Item *scan(List<Item> &list, Fits fits, Index index) {
    size_t passed = 0;
    Item *found = nullptr;
    for (Item &item : list) {
        if (fits(item)) {
            found = &item;
            break;
        }
        ++passed;
    }
    if (passed > longest_scan) {
        for (; passed > 0; --passed) { index(list.pop_front()); }
    }
    return found;
}

template <class Index> void drop_if_empty(Index &index, const Envelope &key) {
    if (const auto bucket = index.find(key); bucket->second.empty()) { index.erase(bucket); }
}

uint64_t key_of(const Channel &peer, uint32_t token) {
    return mix(mix(peer.name.job, peer.name.rank), token);
}

} // namespace

size_t Matcher::Hash::operator()(const Envelope &envelope) const {
    // Neighbouring tags stay neighbours, which spares the cache when there are very many.
    return mix(envelope.context, static_cast<uint32_t>(envelope.source)) +
           static_cast<uint32_t>(envelope.tag);
}

Request *Matcher::search_receives(const Envelope &message) {
    Request *earliest = nullptr;
    if (!posted_index_.empty()) {
        for (const Envelope &pattern : patterns_of(message)) {
            const auto bucket = posted_index_.find(pattern);
            if (bucket == posted_index_.end()) { continue; }
            Request &candidate = bucket->second.front();
            if (earliest == nullptr || candidate.order < earliest->order) { earliest = &candidate; }
        }
    }
    if (earliest == nullptr) {
        earliest = scan(
            posted_, [&](const Request &receive) { return receive.envelope.admits(message); },
            [&](Request &receive) {
                receive.order = ++indexed_;
                posted_index_[receive.envelope].push_back(receive);
            });
    }
    if (earliest != nullptr) { withdraw(*earliest); }
    return earliest;
}

void Matcher::withdraw(Request &receive) {
    assert(receive.stage == Stage::posted);
    receive.unlink();
    if (receive.order != 0) { drop_if_empty(posted_index_, receive.envelope); }
}

Message *Matcher::search_messages(const Envelope &receive) {
    if (!unexpected_index_.empty()) {
        const auto bucket = unexpected_index_.find(receive);
        if (bucket != unexpected_index_.end()) { return bucket->second.front().message; }
    }
    return scan(
        unexpected_, [&](const Message &message) { return receive.admits(message.envelope); },
        [&](Message &message) {
            message.listings = std::make_unique<std::array<Message::Listing, 4>>();
            Message::Listing *listing = message.listings->data();
            for (const Envelope &pattern : patterns_of(message.envelope)) {
                listing->message = &message;
                unexpected_index_[pattern].push_back(*listing++);
            }
        });
}

void Matcher::keep_offer(Message &message) {
    keep(message);
    message.offer_key = key_of(*message.peer, message.offer->token);
    offers_[message.offer_key] = &message;
}

Message *Matcher::find_offer(const Channel &peer, uint32_t token) const {
    const auto found = offers_.find(key_of(peer, token));
    return found != offers_.end() && found->second->peer == &peer ? found->second : nullptr;
}

void Matcher::withdraw(Message &message) {
    if (message.offer) { offers_.erase(message.offer_key); }
    if (!message.listings) { return message.unlink(); }
    Message::Listing *listing = message.listings->data();
    for (const Envelope &pattern : patterns_of(message.envelope)) {
        (listing++)->unlink();
        drop_if_empty(unexpected_index_, pattern);
    }
    message.listings.reset();
}

std::vector<Request *> Matcher::receives() {
    std::vector<Request *> all;
    for (auto &[pattern, bucket] : posted_index_) {
        for (Request &receive : bucket) { all.push_back(&receive); }
    }
    for (Request &receive : posted_) { all.push_back(&receive); }
    return all;
}

std::vector<Message *> Matcher::messages() {
    std::vector<Message *> all;
    for (auto &[pattern, bucket] : unexpected_index_) {
        if (pattern.tag < 0 || pattern.source < 0) { continue; }
        for (const Message::Listing &listing : bucket) { all.push_back(listing.message); }
    }
    for (Message &message : unexpected_) { all.push_back(&message); }
    return all;
}

} // namespace weft
