// The host's side of the collective ABI.
#include <algorithm>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"

namespace weft {
namespace {

constexpr int plugin_tag = 0;

Call &call_of(weft_call *call) { return *static_cast<Call *>(call); }

void send_for_plugin(weft_call *handle, int32_t rank, const void *data, uint64_t length,
                     weft_pending *pending) {
    Call &call = call_of(handle);
    call.send_to(call.comm.target(rank), call.comm.rank, plugin_tag, {const_cast<void *>(data), length},
                 *pending);
}

void receive_for_plugin(weft_call *handle, int32_t rank, void *data, uint64_t length,
                        weft_pending *pending) {
    Call &call = call_of(handle);
    call.receive_from(call.comm.target(rank), rank, plugin_tag, {data, length}, *pending);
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

/// Rank 0 makes the memory and hands it to the others. It is kept only if all could map it.
kit::Task share_segment(Call &call, size_t length, void **segment) {
    Team &team = call.team;
    Bell &bell = team.collectives.bell;
    const bool maker = call.comm.rank == 0;
    const uint64_t cookie = random_number();
    bell.expect_file(cookie);
    std::vector<std::string> answers;
    co_await gather_all(call, Writer().raw(cookie).take(), answers);

    kit::Fd file;
    try {
        if (maker) { file = kit::make_shared_file("weft-coll", length); }
        for (size_t rank = 1; file && rank < answers.size(); ++rank) {
            bell.ring(team.members[rank].bell, Reader(answers[rank]).raw<uint64_t>(), file.get());
        }
    } catch (const std::system_error &) { file.reset(); }
    co_await gather_all(call, std::string(), answers);

    kit::Mapping mapping;
    try {
        const kit::Fd received = bell.collect_file(cookie);
        if (bell.open() != 0) { mapping = kit::map_shared_file(maker ? file : received, length); }
    } catch (const std::runtime_error &) { mapping.reset(); }
    co_await gather_all(call, std::string(mapping ? 0 : 1, '!'), answers);

    const bool mapped_by_all =
        std::all_of(answers.begin(), answers.end(), [](auto &no) { return no.empty(); });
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
    team.collectives.bell.ring(team.members[rank].bell);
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
            .wake = wake_for_plugin};
}

} // namespace weft
