#include "peers/directory.hpp"

#include "peers/network.hpp"

namespace weft {

Peer &Directory::find(weft_name name) {
    std::unique_ptr<Peer> &peer = peers_[name];
    if (!peer) { peer = make_peer(name); }
    return *peer;
}

Peer *Directory::known(weft_name name) const {
    const auto entry = peers_.find(name);
    return entry != peers_.end() ? entry->second.get() : nullptr;
}

void Directory::retire(Peer &peer) {
    const auto entry = peers_.find(peer.name);
    if (entry == peers_.end() || entry->second.get() != &peer) { return; }
    network_.census.remove(peer.name);
    network_.engine.set_crowded(network_.census.crowded());
    if (peer.references > 0) { retired_[&peer] = std::move(entry->second); }
    peers_.erase(entry);
}

void Directory::release(Peer &peer) {
    assert(peer.references > 0);
    if (--peer.references > 0 || retired_.erase(&peer) > 0) { return; }
    if (peer.foreign() && peer.untouched()) { retire(peer); }
}

void Directory::dial_awaited() {
    if (network_.leaving) { return; }
    for (const weft_name name : std::exchange(awaited_, {})) {
        if (Peer *peer = known(name)) { peer->dial(); }
    }
}

void Directory::note_death(const Peer &peer) {
    any_death_ = true;
    if (casualty_ == nullptr && !peer.foreign()) { casualty_ = &peer; }
}

void Directory::clear() {
    peers_.clear();
    retired_.clear();
    casualty_ = nullptr;
}

} // namespace weft
