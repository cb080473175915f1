#include "coll/split.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"

namespace weft {

namespace {

struct Choice {
    int color, key;
};

/// The ranks that chose `color`, among `count` members from `first`, in their new order.
std::vector<int> ranks_of(std::string_view choices, int first, int count, int color) {
    std::vector<std::pair<int, int>> keyed;
    Reader in(choices.substr(std::min(first * sizeof(Choice), choices.size())));
    for (int rank = 0; rank < count; ++rank) {
        if (const auto choice = in.raw<Choice>(); choice.color == color) {
            keyed.emplace_back(choice.key, rank);
        }
    }
    std::ranges::sort(keyed);
    std::vector<int> ranks(keyed.size());
    std::ranges::transform(keyed, ranks.begin(), &std::pair<int, int>::second);
    return ranks;
}

/// A part agrees afresh only if it might have plugins that the whole lacks.
Comm &make_part(const Comm &whole, uint64_t id, std::span<const int> ranks,
                std::shared_ptr<Group> remote = {}) {
    Comm &part = whole.registry.make(id, whole.local->subset(ranks), std::move(remote));
    const Agreement &agreement = Agreement::of(whole);
    if (agreement.roster->uniform) { Agreement::of(part).inherit(agreement, ranks); }
    return part;
}

} // namespace

Comm *split(Collectives &collectives, Comm &comm, int color, int key) {
    const CommReference kept(comm);
    std::string choices = Writer().raw(Choice{color, key}).take();
    run_own_call(collectives, comm, "split",
                 [&](Call &call) { return concatenate_all(call, choices); });
    const uint64_t id = mix(comm.next_child_id(), static_cast<uint32_t>(color));
    if (color == WEFT_NO_COLOR) { return nullptr; }

    const int first = comm.first_local_member();
    std::shared_ptr<Group> remote;
    if (comm.remote) {
        remote = comm.remote->subset(
            ranks_of(choices, first > 0 ? 0 : comm.local->size(), comm.remote->size(), color));
        if (remote->size() == 0) { return nullptr; }
    }
    return &make_part(comm, id, ranks_of(choices, first, comm.local->size(), color), std::move(remote));
}

/// The agreement has told each member who is on its host, so only they exchange their choices.
Comm *split_by_host(Collectives &collectives, Comm &comm, int color, int key) {
    const CommReference kept(comm);
    run_own_call(collectives, comm, "split", [](Call & /*call*/) { return kit::Task(); });
    const std::vector<int> here = Agreement::of(comm).placement.beside(comm.rank);
    Comm &host = make_part(comm, mix(comm.next_child_id(), here[0]), here);
    const CommReference scaffold(host);
    host.registry.release(host);
    return split(collectives, host, color, key);
}

/// The first member draws the id.
Comm &create_group(Collectives &collectives, const Comm &parent, const std::shared_ptr<Group> &group,
                   int tag) {
    Comm &meeting = parent.registry.make(parent.meeting_id(*group, tag), group);
    meeting.id_recurs = true;
    const CommReference scaffold(meeting);
    meeting.registry.release(meeting);
    std::string id = Writer().raw(meeting.rank == 0 ? random_number() : 0).take();
    run_own_call(collectives, meeting, "create_group", [&](Call &call) {
        return merge_all(call, id, [](std::string &, std::string_view) {});
    });
    return meeting.registry.duplicate(meeting, Reader(id).raw<uint64_t>());
}

Comm &merge(Collectives &collectives, Comm &inter, bool high) {
    const CommReference kept(inter);
    const std::vector<std::string> choices = exchange(collectives, inter, "merge", high ? "1" : "0");
    const int count = inter.member_count();
    const int leading = inter.first_local_member() > 0 ? inter.remote->size() : inter.local->size();
    const int first = choices.front() > choices.back() ? leading : 0;
    Members names;
    for (int index = 0; index < count; ++index) {
        names.push_back(inter.member_name((first + index) % count));
    }
    return inter.registry.make(inter.next_child_id(), inter.registry.make_group(std::move(names)));
}

} // namespace weft
