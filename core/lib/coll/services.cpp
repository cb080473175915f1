// The host's side of the collective ABI.
#include <algorithm>

#include "coll/exchange.hpp"
#include "coll/sharing.hpp"
#include "coll/sizes.hpp"

namespace weft {
namespace {

Call &call_of(weft_call *call) { return *static_cast<Call *>(call); }

/// A plugin's messages carry the call's sizes as their tag. They match whatever it is, and then fail if
/// it differs from the receiver's.
int32_t tag_for(const Call &call) {
    constexpr int32_t first = exchange_tag + 1;
    return call.sizes == 0 ? 0 : first + static_cast<int32_t>(call.sizes % (INT32_MAX - first));
}

void send_for_plugin(weft_call *handle, int32_t rank, const void *data, uint64_t length,
                     weft_pending *pending) {
    Call &call = call_of(handle);
    call.send_to(call.comm.target(rank), call.comm.rank, tag_for(call),
                 {const_cast<void *>(data), length}, *pending);
}

void receive_for_plugin(weft_call *handle, int32_t rank, void *data, uint64_t length,
                        weft_pending *pending) {
    Call &call = call_of(handle);
    call.request.envelope.tag = tag_for(call);
    call.receive_from(call.comm.target(rank), rank, WEFT_ANY_TAG, {data, length}, *pending);
}

Call &nest(Call &parent, Team &team, const weft_call &arguments, weft_pending *pending) {
    Request &request = team.collectives.messenger.requests.make();
    parent.request.adopt(request, pending);
    Call &nested = *new Call(team, arguments, request, &parent);
    nested.size = sizeof(weft_call);
    nested.calls_program = parent.calls_program;
    return nested;
}

void run_nested(weft_call *handle, const weft_team *team, const weft_call *arguments,
                weft_pending *pending) {
    nest(call_of(handle), Team::of(team), read_sized<weft_call>(arguments), pending)
        .submit_and_forget();
}

/// Rank 0 makes the file and hands it to the others. Each reserves its own share of the pages, which so
/// lie near it. The memory is kept only if all went well.
kit::Task share_segment(Call &call, size_t length, void **segment) {
    Team &team = call.team;
    kit::Fd file;
    try {
        if (call.comm.rank == 0) { file = kit::make_sparse_file("weft-coll", length); }
    } catch (const std::system_error &) { file.reset(); }
    co_await spread_file(call, file);

    kit::Mapping mapping;
    try {
        const auto boundary = [&](size_t rank) { return length * rank / call.comm.local->size(); };
        kit::reserve(file, boundary(call.comm.rank), boundary(call.comm.rank + 1));
        if (team.collectives.bell.open() != 0) { mapping = kit::map_shared_file(file, length, 0); }
    } catch (const std::runtime_error &) { mapping.reset(); }
    std::vector<std::string> answers;
    co_await gather_all(call, std::string(mapping ? 0 : 1, '!'), answers);

    const bool mapped_by_all =
        std::all_of(answers.begin(), answers.end(), [](auto &no) { return no.empty(); });
    // Page faults are better taken now than in a call, unless the memory is far more than one rank
    // touches.
    if (mapped_by_all && length <= size_t{8} << 20) {
        madvise(mapping.get(), length, MADV_POPULATE_WRITE);
    }
    *segment = mapped_by_all ? team.segments.emplace_back(std::move(mapping)).get() : nullptr;
}

void share_for_plugin(weft_call *handle, size_t length, void **segment, weft_pending *pending) {
    Call &nested = nest(call_of(handle), call_of(handle).team, {}, pending);
    nested.own_name = "share";
    nested.own_work = share_segment(nested, length, segment);
    nested.submit_and_forget();
}

void wake_for_plugin(const weft_team *view, int32_t rank) {
    Team &team = Team::of(view);
    try {
        team.collectives.bell.ring(
            team.bells.empty() ? Bell::name_on(team.comm.local->peer(rank).card()) : team.bells[rank]);
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): with no card, it is gone
    }
}

void disagree_for_plugin(weft_call *handle, int32_t rank, uint64_t sizes) {
    Call &call = call_of(handle);
    const Call &whole = call.outermost();
    const Network &network = call.team.collectives.network;
    call.request.set_error({WEFT_ERR_MISMATCH, "{} #{} on {}: {} gave {}, but {} gave {}", whole.name(),
                            whole.number, whole.comm.name,
                            network.describe(call.comm.local->names[rank]), describe_sizes(sizes),
                            network.describe(network.card.name), describe_sizes(call.sizes)});
}

} // namespace

weft_coll_host coll_services(const weft_host &base) {
    return {.size = sizeof(weft_coll_host),
            .base = &base,
            .send = send_for_plugin,
            .receive = receive_for_plugin,
            .subteam = make_subteam,
            .run = run_nested,
            .share = share_for_plugin,
            .wake = wake_for_plugin,
            .disagree = disagree_for_plugin};
}

} // namespace weft
