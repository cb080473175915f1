// The API with which survivors regroup.
#include <algorithm>

#include "api/edge.hpp"

using namespace weft;

namespace {

weft_error hand_over_or_await(Request &request, const char *activity, weft_request **place) {
    if (place != nullptr) {
        *place = &request;
        return WEFT_SUCCESS;
    }
    wait_for(process->engine, request, activity);
    const weft_error error = outcome(request, nullptr);
    process->requests.free(request);
    return error;
}

/// With what news has come.
Comm &refreshed(weft_comm *handle) {
    Comm &comm = required(handle);
    process->engine.poll();
    return comm;
}

} // namespace

weft_error weft_comm_revoke(weft_comm *comm) {
    return locked([&] {
        Comm &doomed = required(comm);
        doomed.registry.break_communicator(doomed, {WEFT_ERR_REVOKED, "{} has been revoked by {}",
                                                    doomed.name, job().network.describe_self()});
        process->engine.poll();
    });
}

weft_error weft_comm_is_revoked(weft_comm *comm, int *revoked) {
    return locked(
        [&] { required(revoked, "the place for the answer") = refreshed(comm).revoked ? 1 : 0; });
}

weft_error weft_comm_failed(weft_comm *comm, weft_process *failed, int capacity, int *count) {
    return locked([&] {
        const Comm &known = refreshed(comm);
        const int all = static_cast<int>(known.failed.size());
        required(count, "the place for the count") = all;
        check_buffer(failed, std::max(capacity, 0), "the list");
        for (int place = 0; place < std::min(all, capacity); ++place) {
            const weft_name name = known.member_name(known.failed[place]);
            failed[place] = {name.job, name.rank};
        }
    });
}

weft_error weft_comm_acknowledge(weft_comm *comm, int count, int *acknowledged) {
    return locked([&] {
        Comm &known = required(comm);
        if (count < 0) { throw Error(WEFT_ERR_ARGUMENT, "count {} is negative", count); }
        known.acknowledged =
            std::clamp(count, known.acknowledged, static_cast<int>(known.failed.size()));
        if (acknowledged != nullptr) { *acknowledged = known.acknowledged; }
    });
}

weft_error weft_comm_agree(weft_comm *comm, uint32_t *flags, weft_request **request) {
    return locked([&] {
        Comm &members = required(comm);
        return hand_over_or_await(job().consensus.agree(members, &required(flags, "the flags")),
                                  "agree", request);
    });
}

weft_error weft_comm_shrink(weft_comm *comm, weft_comm **survivors, weft_request **request) {
    return locked([&] {
        Comm &members = required(comm);
        required(survivors, "the place for the new communicator");
        return hand_over_or_await(job().consensus.shrink(members, survivors), "shrink", request);
    });
}
