#include "coll/split.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"

namespace weft {

Comm *split(Collectives &collectives, Comm &comm, int color, int key) {
    const CommReference kept(comm);
    const std::vector<std::string> choices =
        exchange(collectives, comm, "split", Writer().raw(color).raw(key).take());
    const uint64_t id = mix(comm.next_child_id(), static_cast<uint32_t>(color));
    if (color == WEFT_NO_COLOR) { return nullptr; }

    const auto part_of = [&](const Group &group, int first_member) {
        std::vector<std::pair<int, int>> keyed;
        for (int rank = 0; rank < group.size(); ++rank) {
            Reader choice(choices[first_member + rank]);
            if (choice.raw<int>() == color) { keyed.emplace_back(choice.raw<int>(), rank); }
        }
        std::sort(keyed.begin(), keyed.end());
        std::vector<int> ranks(keyed.size());
        std::transform(keyed.begin(), keyed.end(), ranks.begin(),
                       [](auto pair) { return pair.second; });
        return group.subset(ranks);
    };
    const int first = comm.first_local_member();
    auto remote = comm.remote ? part_of(*comm.remote, first > 0 ? 0 : comm.local->size()) : nullptr;
    if (remote && remote->size() == 0) { return nullptr; }
    return &comm.registry.make(id, part_of(*comm.local, first), std::move(remote));
}

Comm &merge(Collectives &collectives, Comm &inter, bool high) {
    const CommReference kept(inter);
    const std::vector<std::string> choices = exchange(collectives, inter, "merge", high ? "1" : "0");
    std::vector<weft_name> names(choices.size());
    for (int index = 0; index < inter.member_count(); ++index) {
        names[index] = inter.member_name(index);
    }
    if (choices.front() > choices.back()) {
        const int leading = inter.first_local_member() > 0 ? inter.remote->size() : inter.local->size();
        std::rotate(names.begin(), names.begin() + leading, names.end());
    }
    return inter.registry.make(inter.next_child_id(), inter.registry.make_group(std::move(names)));
}

} // namespace weft
