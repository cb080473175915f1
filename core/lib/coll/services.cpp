// The host's side of the collective ABI.
#include <algorithm>

#include "codec.hpp"
#include "coll/bell.hpp"
#include "coll/exchange.hpp"

namespace weft {
namespace {

constexpr int plugin_tag = 0;

Call &call_of(weft_call *call) { return *static_cast<Call *>(call); }
Comm &comm_of(const weft_team *team) { return *static_cast<const TeamView *>(team)->comm; }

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

Call &nest(Call &parent, Comm &comm, const weft_call &arguments, weft_pending *pending) {
    Request &request = requests.make();
    parent.request.adopt(request, pending);
    Call &nested = *new Call(comm, arguments, request, &parent);
    nested.size = sizeof(weft_call);
    return nested;
}

void run_nested(weft_call *handle, const weft_team *team, const weft_call *arguments,
                weft_pending *pending) {
    nest(call_of(handle), comm_of(team), read_sized<weft_call>(arguments), pending).submit_and_forget();
}

/// Rank 0 makes the memory and hands it to the others. It is kept only if all could map it.
kit::Task share_segment(Call &call, size_t length, void **segment) {
    Team &team = call.comm.team;
    const bool maker = call.comm.rank == 0;
    uint64_t cookie = 0;
    fill_random(&cookie, sizeof cookie);
    expect_file(cookie);
    std::vector<std::string> answers;
    co_await gather_all(call, Writer().raw(cookie).take(), answers);

    kit::Fd file;
    try {
        if (maker) { file = kit::make_shared_file("weft-coll", length); }
        for (size_t rank = 1; file && rank < answers.size(); ++rank) {
            ring(team.members[rank].bell, Reader(answers[rank]).raw<uint64_t>(), file.get());
        }
    } catch (const std::system_error &) { file.reset(); }
    co_await gather_all(call, std::string(), answers);

    kit::Mapping mapping;
    try {
        const kit::Fd received = collect_file(cookie);
        if (open_bell() != 0) { mapping = kit::map_shared_file(maker ? file : received, length); }
    } catch (const std::runtime_error &) { mapping.reset(); }
    co_await gather_all(call, std::string(mapping ? 0 : 1, '!'), answers);

    const bool mapped_by_all =
        std::all_of(answers.begin(), answers.end(), [](auto &no) { return no.empty(); });
    *segment = mapped_by_all ? team.segments.emplace_back(std::move(mapping)).get() : nullptr;
}

void share_for_plugin(weft_call *handle, size_t length, void **segment, weft_pending *pending) {
    Call &nested = nest(call_of(handle), call_of(handle).comm, {}, pending);
    nested.own_name = "share";
    nested.own_work = share_segment(nested, length, segment);
    nested.submit_and_forget();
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
            .wake = [](const weft_team *team, int32_t rank) {
                ring(comm_of(team).team.members[rank].bell);
            }};
}

} // namespace weft
