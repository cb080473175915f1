#include "coll/placement.hpp"

#include <algorithm>
#include <unordered_map>

namespace weft {

Placement::Placement(std::span<const uint64_t> hosts) : ranks_(static_cast<int>(hosts.size())) {
    std::unordered_map<uint64_t, uint32_t> numbers;
    list_.reserve(hosts.size());
    for (const uint64_t host : hosts) {
        list_.push_back(numbers.try_emplace(host, numbers.size()).first->second);
    }
    host_count_ = numbers.size();

    const auto first_run = static_cast<uint32_t>(std::ranges::count(list_, 0));
    for (uint32_t rank = 0; rank < list_.size(); ++rank) {
        if (list_[rank] != rank / first_run) { return; }
    }
    ranks_per_host_ = static_cast<int>(first_run);
    list_ = std::vector<uint32_t>();
}

const uint32_t *Placement::list() {
    for (auto rank = static_cast<int>(list_.size()); rank < ranks_; ++rank) {
        list_.push_back(host_of(rank));
    }
    return list_.data();
}

std::vector<int> Placement::beside(int rank) const {
    const int first = ranks_per_host_ != 0 ? rank - rank % ranks_per_host_ : 0;
    const int end = ranks_per_host_ != 0 ? std::min(ranks_, first + ranks_per_host_) : ranks_;
    std::vector<int> ranks;
    for (int other = first; other < end; ++other) {
        if (host_of(other) == host_of(rank)) { ranks.push_back(other); }
    }
    return ranks;
}

Placement Placement::subset(std::span<const int> ranks) const {
    const auto count = static_cast<int>(ranks.size());
    if (host_count_ == 1) { return {count, count}; }
    if (ranks_per_host_ != 0 && std::ranges::adjacent_find(ranks, [&](int a, int b) {
                                    return host_of(a) >= host_of(b);
                                }) == ranks.end()) {
        return {count, 1};
    }
    std::vector<uint64_t> hosts(ranks.size());
    std::ranges::transform(ranks, hosts.begin(), [&](int rank) { return host_of(rank); });
    return Placement(hosts);
}

void HostRuns::append(const HostRuns &next) {
    const auto take_inner = [&](uint32_t length) {
        uneven |= static_cast<uint32_t>(length != 0 && inner_length != 0 && length != inner_length);
        inner_length = std::max(inner_length, length);
    };
    take_inner(next.inner_length);
    uneven |= next.uneven;
    if (last_host == next.first_host) {
        const uint32_t joined = last_length + next.first_length;
        if (runs == 1) { first_length = joined; }
        if (runs > 1 && next.runs > 1) { take_inner(joined); }
        last_length = next.runs == 1 ? joined : next.last_length;
        runs += next.runs - 1;
    } else {
        if (runs > 1) { take_inner(last_length); }
        if (next.runs > 1) { take_inner(next.first_length); }
        last_length = next.last_length;
        runs += next.runs;
    }
    last_host = next.last_host;
}

uint32_t HostRuns::common_length() const {
    const bool even = uneven == 0 && (inner_length == 0 || inner_length == first_length) &&
                      last_length <= first_length;
    return even ? first_length : 0;
}

} // namespace weft
