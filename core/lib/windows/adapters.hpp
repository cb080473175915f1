// The devices that offer rma/1, and what they grant of one window.
#pragma once

#include <weft/plugin/ext/rma.h>

#include <map>
#include <string>
#include <vector>

#include "peers/network.hpp"

namespace weft {

struct Adapter {
    Device *device;
    weft_rma_ops ops;
    weft_rma_info info;
};

std::vector<Adapter> find_adapters(Network &network);

class Grants {
public:
    Grants() = default;
    Grants(const Grants &) = delete;
    Grants &operator=(const Grants &) = delete;
    ~Grants();

    /// Opens this member's memory on the adapters that may carry traffic in `scopes`, since a grant
    /// pins it. Returns what the other members must `learn`.
    std::string offer(const std::vector<Adapter> &adapters, uint32_t scopes, void *base, uint64_t size);
    void learn(int rank, std::string_view offer);

    /// Null if that member's device has granted nothing.
    [[nodiscard]] const weft_key *key(int rank, uint32_t device) const;

    /// The one adapter here that can do the atomics, if every member has such a one.
    [[nodiscard]] const Adapter *for_atomics() const { return all_have_atomics_ ? sole_ : nullptr; }

private:
    std::vector<std::pair<const Adapter *, weft_region *>> own_;
    std::map<std::pair<int, uint32_t>, weft_key> keys_;
    const Adapter *sole_ = nullptr;
    bool all_have_atomics_ = true;
};

} // namespace weft
