#include "group.hpp"

#include "base/arguments.hpp"
#include "comm.hpp"

#include <map>

namespace weft::mpi {
namespace {

struct Group : Object<Group, MPI_Group, Kind::group> {
    Members members;
    Ref<Session> session;

    static Group &of(MPI_Group handle) {
        if (Group *group = find(handle)) { return *group; }
        if (handle != MPI_GROUP_EMPTY) {
            fail_handle(MPI_ERR_GROUP, "a group", bits(handle), bits(MPI_GROUP_NULL));
        }
        static Group *const empty = (new Group)->predefine(MPI_GROUP_EMPTY);
        return *empty;
    }
};

bool same_process(weft_process a, weft_process b) { return a.job == b.job && a.rank == b.rank; }

weft_process member(const Members &group, int64_t rank) {
    if (static_cast<uint64_t>(rank) >= group.size()) {
        fail(MPI_ERR_RANK, "rank %lld is not in the group of %zu", static_cast<long long>(rank),
             group.size());
    }
    return group[rank];
}

/// Those of `a` that are in `b`, or those that are not.
Members filter(const Members &a, const Members &b, bool shared) {
    const std::vector<int> ranks = ranks_in(b, a);
    Members kept;
    for (size_t i = 0; i < a.size(); ++i) {
        if ((ranks[i] != MPI_UNDEFINED) == shared) { kept.push_back(a[i]); }
    }
    return kept;
}

/// Members picked by rank, each at most once.
class Selection {
public:
    explicit Selection(MPI_Group group)
        : all_(members_of(group)), session_(session_of(group)), taken_(all_.size()) {}

    Selection &add(int n, const int *ranks) {
        for (int i = 0; i < not_negative(n, "n"); ++i) { add(not_null(ranks, "ranks")[i]); }
        return *this;
    }

    Selection &add(int n, const int (*ranges)[3]) {
        for (int i = 0; i < not_negative(n, "n"); ++i) {
            const auto [first, last, stride] = not_null(ranges, "ranges")[i];
            if (stride == 0 || (stride > 0 ? first > last : first < last)) {
                fail(MPI_ERR_ARG, "stride %d does not lead from %d to %d", stride, first, last);
            }
            for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
                add(rank);
            }
        }
        return *this;
    }

    MPI_Group picked() const { return make_group(picked_, session_); }
    MPI_Group rest() const { return make_group(filter(all_, picked_, false), session_); }

private:
    void add(int64_t rank) {
        picked_.push_back(member(all_, rank));
        if (taken_[rank]++) { fail(MPI_ERR_RANK, "rank %d is given twice", static_cast<int>(rank)); }
    }

    const Members &all_;
    Session *session_;
    std::vector<char> taken_;
    Members picked_;
};

void Group_size(MPI_Group group, Out<int> size) { *size = members_of(group).size(); }
void Group_rank(MPI_Group group, Out<int> rank) { *rank = own_rank(members_of(group)); }
void Group_compare(MPI_Group a, MPI_Group b, Out<int> result) {
    *result = compare_members(members_of(a), members_of(b));
}

void Group_translate_ranks(MPI_Group from, int n, const int *ranks, MPI_Group to, int *translated) {
    const Members &all = members_of(from);
    const std::vector<int> all_translated = ranks_in(members_of(to), all);
    for (int i = 0; i < not_negative(n, "n"); ++i) {
        const int rank = not_null(ranks, "ranks1")[i];
        if (rank != MPI_PROC_NULL) { member(all, rank); }
        not_null(translated, "ranks2")[i] = rank == MPI_PROC_NULL ? rank : all_translated[rank];
    }
}

void Group_union(MPI_Group a, MPI_Group b, Out<MPI_Group> result) {
    Members all = members_of(a);
    for (const weft_process process : filter(members_of(b), all, false)) { all.push_back(process); }
    *result = make_group(std::move(all), session_of(members_of(a).empty() ? b : a));
}

void Group_intersection(MPI_Group a, MPI_Group b, Out<MPI_Group> result) {
    *result = make_group(filter(members_of(a), members_of(b), true), session_of(a));
}
void Group_difference(MPI_Group a, MPI_Group b, Out<MPI_Group> result) {
    *result = make_group(filter(members_of(a), members_of(b), false), session_of(a));
}
void Group_incl(MPI_Group group, int n, const auto *ranks, Out<MPI_Group> result) {
    *result = Selection(group).add(n, ranks).picked();
}
void Group_excl(MPI_Group group, int n, const auto *ranks, Out<MPI_Group> result) {
    *result = Selection(group).add(n, ranks).rest();
}

void Group_free(Out<MPI_Group> group) {
    Group::of(*group).take_back(MPI_ERR_GROUP);
    *group = MPI_GROUP_NULL;
}

} // namespace

Members local_members(const Comm &comm) {
    Members members(comm.size);
    for (int rank = 0; rank < comm.size; ++rank) {
        members[rank] = weft_comm_process(comm.native, rank);
    }
    return members;
}

Members remote_members(const Comm &comm) {
    Members members(comm.inter ? comm.peers : 0);
    for (size_t rank = 0; rank < members.size(); ++rank) {
        members[rank] = weft_comm_remote_process(comm.native, rank);
    }
    return members;
}

const Members &members_of(MPI_Group group) { return Group::of(group).members; }

Session *session_of(MPI_Group group) { return Group::of(group).session; }

MPI_Group make_group(Members members, Session *session) {
    if (members.empty()) { return MPI_GROUP_EMPTY; }
    auto *group = new Group;
    group->members = std::move(members);
    group->session = session;
    return group->hand_out();
}

std::vector<int> ranks_in(const Members &group, const Members &processes) {
    std::map<std::pair<uint64_t, uint64_t>, int> index;
    for (const auto [job, rank] : group) { index.emplace(std::pair(job, rank), index.size()); }
    std::vector<int> ranks;
    ranks.reserve(processes.size());
    for (const auto [job, rank] : processes) {
        const auto found = index.find({job, rank});
        ranks.push_back(found == index.end() ? MPI_UNDEFINED : found->second);
    }
    return ranks;
}

int own_rank(const Members &group) {
    const weft_process me = weft_comm_process(Comm::of(MPI_COMM_SELF).native, 0);
    const auto found = std::find_if(group.begin(), group.end(),
                                    [&](weft_process other) { return same_process(me, other); });
    return found == group.end() ? int{MPI_UNDEFINED} : found - group.begin();
}

int compare_members(const Members &a, const Members &b) {
    if (a.size() != b.size()) { return MPI_UNEQUAL; }
    if (std::equal(a.begin(), a.end(), b.begin(), same_process)) { return MPI_IDENT; }
    return filter(a, b, false).empty() ? MPI_SIMILAR : MPI_UNEQUAL;
}

} // namespace weft::mpi

#include "communicators/group.inc"
