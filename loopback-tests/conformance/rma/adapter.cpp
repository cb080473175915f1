#include "rma/adapter.hpp"

namespace conform {
namespace {

weft_rma_ops find_table(Rank &rank) {
    const auto transport = rank.library().ops<weft_transport_ops>();
    const void *table =
        transport.extension != nullptr ? transport.extension(WEFT_RMA_EXTENSION) : nullptr;
    if (table == nullptr) { rank.not_offered(WEFT_RMA_EXTENSION); }
    const auto ops = weft::read_sized<weft_rma_ops>(table);
    rank.require(ops.query != nullptr && ops.grant != nullptr && ops.withdraw != nullptr &&
                     ops.start != nullptr && transport.register_memory != nullptr,
                 "all four functions of " WEFT_RMA_EXTENSION ", and `register_memory` [R-INFO]",
                 "NULL");
    return ops;
}

} // namespace

Adapter::Adapter(Rank &own, uint32_t flags) : rank(own), ops(find_table(own)), device(own) {
    struct {
        weft_rma_info info{};
        std::array<char, 64> beyond{};
    } answer;
    answer.info.size = sizeof answer.info;
    rank.expect("`query` to return");
    rank.services().take_reason();
    const weft_result result = ops.query(device.handle, &answer.info);
    rank.require(answer.beyond == decltype(answer.beyond){}, "`query` to write only its info [R-INFO]",
                 "bytes beyond the struct");
    info = answer.info;

    std::string lacking;
    if (result != WEFT_OK) {
        lacking = WEFT_RMA_EXTENSION ": " + rank.services().take_reason();
    } else if ((info.flags & flags) != flags) {
        lacking = flags == WEFT_RMA_ATOMICS ? "WEFT_RMA_ATOMICS" : "WEFT_RMA_PASSIVE";
    }
    // The ranks may have different devices, and one that is left open may leave files behind.
    for (const std::string &what : rank.meet(lacking)) {
        if (what.empty()) { continue; }
        device.close();
        rank.not_offered(what);
    }

    rank.require(info.max_copied >= sizeof(uint64_t) && info.max_length >= info.max_copied,
                 "max_copied of at least 8, and max_length of at least that [R-INFO]",
                 fmt::format("{} and {}", info.max_copied, info.max_length));
    // Both ends work out the same operations.
    for (const std::string &bytes : rank.meet(to_bytes(info))) {
        const auto other = from_bytes<weft_rma_info>(bytes);
        info.flags &= other.flags;
        info.max_copied = std::min(info.max_copied, other.max_copied);
        info.max_length = std::min(info.max_length, other.max_length);
    }
}

void Adapter::accept(Region &region, weft_result result, std::string_view function) {
    if (result != WEFT_OK) {
        rank.untested(fmt::format("`{}` declines: {}", function, rank.services().take_reason()));
    }
    rank.require(region.handle != nullptr, fmt::format("a region from `{}`", function), "NULL");
    rank.require(region.key.length <= WEFT_MAX_KEY, "a key of at most WEFT_MAX_KEY bytes",
                 std::to_string(region.key.length));
    // Only `length` bytes of a key need cross the wire.
    std::fill(region.key.bytes + region.key.length, std::end(region.key.bytes), 0);
}

Region Adapter::grant(std::span<char> memory) {
    Region region;
    const Device::Calling calling(device.calling_, "grant");
    accept(region, ops.grant(device.handle, memory.data(), memory.size(), &region.handle, &region.key),
           "grant");
    granted_.push_back(region.handle);
    return region;
}

void Adapter::withdraw(const Region &region) {
    granted_.erase(std::ranges::find(granted_, region.handle));
    const Device::Calling calling(device.calling_, "withdraw");
    ops.withdraw(device.handle, region.handle);
}

Region Adapter::enrol(std::span<char> memory, uint32_t access) {
    Region region;
    const weft_memory range{sizeof range, memory.data(), memory.size(), access, WEFT_MEMORY_HOST};
    accept(region, device.ops.register_memory(device.handle, &range, &region.handle, &region.key),
           "register_memory");
    enrolled_.push_back(region.handle);
    return region;
}

weft_key Adapter::exchange(const weft_key &own, int from) {
    return from_bytes<weft_key>(device.meet(to_bytes(own))[from]);
}

weft_result Adapter::offer(Peer *peer, const Operation &operation) {
    tickets_.push_back({*this, peer});
    Ticket &ticket = tickets_.back();
    weft_key key = operation.key;
    const bool copied = operation.kind == WEFT_RMA_WRITE && operation.region == nullptr;
    const weft_rma_operation request{.size = sizeof request,
                                     .kind = operation.kind,
                                     .key = &key,
                                     .offset = operation.offset,
                                     .length = operation.buffer.size(),
                                     .buffer = operation.buffer.data(),
                                     .region = operation.region,
                                     .operand = operation.operand,
                                     .compare = operation.compare,
                                     .done = on_done,
                                     .context = &ticket};
    const Device::Calling calling(device.calling_, "start");
    const weft_result result =
        ops.start(device.handle, peer != nullptr ? peer->link : nullptr, &request);

    ticket.running = result == WEFT_OK;
    if (result == WEFT_OK) {
        if (peer != nullptr) {
            rank.require(peer->state != Peer::dialling,
                         "WEFT_BUSY from `start` before `connected` [R-BUSY]", "WEFT_OK");
            rank.require(peer->state != Peer::ended, "WEFT_FAILED from `start` after `ended` [R-ONCE]",
                         "WEFT_OK");
            ++peer->transfers;
        }
        if (copied) { std::ranges::fill(operation.buffer, 0); }
        ++running;
        ++device.events_;
        device.napped_ = false;
    } else if (result == WEFT_FAILED && peer != nullptr && peer->may_end) {
        ++failed;
    } else if (result != WEFT_BUSY) {
        rank.require_ok(result, "start");
    }
    return result;
}

void Adapter::on_done(void *context, weft_result result) {
    Ticket &ticket = *static_cast<Ticket *>(context);
    Adapter &self = ticket.adapter;
    self.device.enter("done");
    self.rank.require(std::exchange(ticket.running, false),
                      "one `done` for each operation that started [R-ONCE]", "one too many");
    --self.running;
    if (ticket.peer != nullptr) { --ticket.peer->transfers; }
    if (result != WEFT_OK) {
        self.rank.require(result == WEFT_FAILED && ticket.peer != nullptr && ticket.peer->may_end,
                          "WEFT_OK in `done`", result_name(result));
        ++self.failed;
    }
    if (self.device.on_upcall) { self.device.on_upcall(); }
}

void Adapter::start(Peer *peer, const Operation &operation) {
    device.await("room to start an operation", [&] { return offer(peer, operation) != WEFT_BUSY; });
}

void Adapter::await_all() {
    device.await("`done` for each operation", [&] { return running == 0; });
}

void Adapter::perform(Peer *peer, const Operation &operation) {
    start(peer, operation);
    await_all();
}

void Adapter::close() {
    device.meet();
    rank.expect("`withdraw` and `deregister_memory` to return");
    while (!granted_.empty()) { withdraw({granted_.back()}); }
    for (weft_region *region : enrolled_) { device.ops.deregister_memory(device.handle, region); }
    device.close();
}

void require_bytes(Rank &rank, std::string_view expected, std::string_view seen,
                   std::string_view what) {
    if (seen != expected) { rank.fail(what, first_difference(expected, seen)); }
}

} // namespace conform
