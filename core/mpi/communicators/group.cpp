#include "group.hpp"

#include "base/arguments.hpp"
#include "comm.hpp"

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

weft_process member(const Members &group, int64_t rank) {
    if (rank < 0 || rank >= group.size()) {
        fail(MPI_ERR_RANK, "rank %lld is not in the group of %d", static_cast<long long>(rank),
             group.size());
    }
    return group[static_cast<int>(rank)];
}

/// Adds to `kept` those of `a` that are in `b`, or those that are not.
Members filter(const Members &a, const Members &b, bool shared, Members kept = {}) {
    a.for_each([&](weft_process process) {
        if ((b.find(process) != Members::absent) == shared) { kept.push_back(process); }
    });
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
    MPI_Group rest() const {
        Members others;
        for (int rank = 0; rank < all_.size(); ++rank) {
            if (!taken_[rank]) { others.push_back(all_[rank]); }
        }
        return make_group(std::move(others), session_);
    }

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

Members list_members(const Comm &comm, int count, weft_process (*process)(const weft_comm *, int)) {
    Members members;
    for (int rank = 0; rank < count; ++rank) { members.push_back(process(comm.native, rank)); }
    members.index();
    return members;
}

void Group_size(MPI_Group group, Out<int> size) { *size = members_of(group).size(); }
void Group_rank(MPI_Group group, Out<int> rank) { *rank = own_rank(members_of(group)); }
void Group_compare(MPI_Group a, MPI_Group b, Out<int> result) {
    *result = compare_members(members_of(a), members_of(b));
}

void Group_translate_ranks(MPI_Group from, int n, const int *ranks, MPI_Group to, int *translated) {
    const Members &all = members_of(from);
    const Members &others = members_of(to);
    for (int i = 0; i < not_negative(n, "n"); ++i) {
        const int rank = not_null(ranks, "ranks1")[i];
        not_null(translated, "ranks2")[i] =
            rank == MPI_PROC_NULL ? rank : rank_in(others, member(all, rank));
    }
}

void Group_union(MPI_Group a, MPI_Group b, Out<MPI_Group> result) {
    Members all = filter(members_of(b), members_of(a), false, filter(members_of(a), {}, false));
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

Members local_members(const Comm &comm) { return list_members(comm, comm.size, weft_comm_process); }
Members remote_members(const Comm &comm) {
    return list_members(comm, comm.inter ? comm.peers : 0, weft_comm_remote_process);
}

const Members &members_of(MPI_Group group) { return Group::of(group).members; }

Session *session_of(MPI_Group group) { return Group::of(group).session; }

MPI_Group make_group(Members members, Session *session) {
    if (members.empty()) { return MPI_GROUP_EMPTY; }
    auto *group = new Group;
    group->members = std::move(members);
    group->members.index();
    group->session = session;
    return group->hand_out();
}

int rank_in(const Members &group, weft_process process) {
    const int rank = group.find(process);
    return rank == Members::absent ? int{MPI_UNDEFINED} : rank;
}

std::vector<int> ranks_in(const Members &group, const Members &processes) {
    std::vector<int> ranks;
    ranks.reserve(processes.size());
    processes.for_each([&](weft_process process) { ranks.push_back(rank_in(group, process)); });
    return ranks;
}

int own_rank(const Members &group) {
    return rank_in(group, weft_comm_process(Comm::of(MPI_COMM_SELF).native, 0));
}

int compare_members(const Members &a, const Members &b) {
    if (a.size() != b.size()) { return MPI_UNEQUAL; }
    if (a == b) { return MPI_IDENT; }
    return filter(a, b, false).empty() ? MPI_SIMILAR : MPI_UNEQUAL;
}

} // namespace weft::mpi

#include "communicators/group.inc"
