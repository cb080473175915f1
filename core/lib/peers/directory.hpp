// The processes that this one knows, by name.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "peers/peer.hpp"

namespace weft {

class Directory {
public:
    std::function<std::unique_ptr<Peer>(weft_name)> make_peer; ///< From the floor above.
    bool any_goodbye = false;                                  ///< Until then, no wait can be hopeless.

    explicit Directory(Network &network) : network_(network) {}

    /// Makes the peer if it is new. That costs no communication.
    Peer &find(weft_name name);

    /// Null if there has been no need for it.
    [[nodiscard]] Peer *known(weft_name name) const;

    /// Forgets a peer of another job whose links are gone, so that the name can be met afresh.
    void retire(Peer &peer);

    /// Drops one of the peer's references.
    void release(Peer &peer);

    void await(weft_name name) { awaited_.push_back(name); }
    void dial_awaited();

    void note_death(const Peer &peer);
    [[nodiscard]] bool any_death() const { return any_death_; }

    /// The first rank of this job that is known to have died.
    [[nodiscard]] const Peer *casualty() const { return casualty_; }

    template <class Visit> void for_each(Visit visit) {
        for (auto &[name, peer] : peers_) { visit(*peer); }
    }

    template <class Predicate> [[nodiscard]] bool all(Predicate holds) const {
        return std::all_of(peers_.begin(), peers_.end(),
                           [&](auto &entry) { return std::invoke(holds, *entry.second); });
    }

    void clear();

private:
    Network &network_;
    std::map<weft_name, std::unique_ptr<Peer>> peers_;
    std::map<Peer *, std::unique_ptr<Peer>> retired_; ///< Still in some group.
    std::vector<weft_name> awaited_;
    const Peer *casualty_ = nullptr;
    bool any_death_ = false;
};

} // namespace weft
