#include "coll/sizes.hpp"

#include "base/hash.hpp"

namespace weft {
namespace {

// One length stands as itself plus 1, so that an error can name it. Several are hashed.
constexpr uint64_t hashed = uint64_t{1} << 63;

uint64_t digest(const weft_extent *blocks, int count) {
    uint64_t sum = 0;
    for (const weft_extent &block : std::span(blocks, count)) { sum = mix(sum, block.length + 1); }
    return sum | hashed;
}

bool has_root(weft_operation operation) {
    return operation == WEFT_COLL_BCAST || operation == WEFT_COLL_REDUCE ||
           (operation >= WEFT_COLL_GATHER && operation <= WEFT_COLL_SCATTERV);
}

uint64_t own_sizes(const Call &call) {
    const Comm &comm = call.comm;
    switch (call.operation) {
    case WEFT_COLL_BARRIER:
    case WEFT_COLL_GATHERV:
    case WEFT_COLL_SCATTERV:
    case WEFT_COLL_ALLTOALLV: return 0;
    case WEFT_COLL_ALLGATHERV: return comm.remote ? 0 : digest(call.receive_blocks, comm.target_count);
    case WEFT_COLL_REDUCE_SCATTER:
        return comm.remote ? call.length + 1 : digest(call.send_blocks, comm.target_count);
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLTOALL:
        if (!comm.remote) { return call.length + 1; }
        return hashed | (comm.first_local_member() == 0 ? mix(call.length + 1, call.receive_length)
                                                        : mix(call.receive_length + 1, call.length));
    default: return has_root(call.operation) && call.root == WEFT_ROOT_ELSEWHERE ? 0 : call.length + 1;
    }
}

/// The root's group of an intercommunicator shares no length: only the root knows one.
bool in_group_of_root(const Call &call) {
    return call.comm.remote && has_root(call.operation) && call.root < 0;
}

} // namespace

// A nested call takes over its parent's, since the segments of two lengths can be equal.
uint64_t common_sizes(const Call &call, const Call *parent) {
    if (parent == nullptr) { return own_sizes(call); }
    uint64_t inherited = group_sizes(*parent);
    if (call.comm.remote) { inherited = has_root(parent->operation) ? 0 : parent->sizes; }
    return inherited != 0 ? inherited : own_sizes(call);
}

uint64_t group_sizes(const Call &call) {
    if (!call.comm.remote) { return call.sizes; }
    switch (call.operation) {
    case WEFT_COLL_ALLGATHERV: return digest(call.receive_blocks, call.comm.target_count);
    case WEFT_COLL_REDUCE_SCATTER: return digest(call.send_blocks, call.comm.local->size());
    default: return in_group_of_root(call) ? 0 : call.sizes;
    }
}

std::string describe_sizes(uint64_t sizes) {
    if ((sizes & hashed) == 0) { return fmt::format("{} bytes", sizes - 1); }
    return fmt::format("blocks whose sizes hash to {:08x}", static_cast<uint32_t>(sizes));
}

std::string signature(const Call &call) {
    std::string text = call.name();
    if (call.own_name != nullptr || call.comm.remote) { return text; }
    if (call.sizes != 0) { text += " of " + describe_sizes(call.sizes); }
    if (has_root(call.operation)) { text += fmt::format(" with root {}", call.root); }
    return text;
}

Flow flow_with(const Call &call, int rank) {
    const bool is_root = call.root == (call.comm.remote ? WEFT_ROOT_HERE : call.comm.rank);
    const uint64_t with_root = call.root == rank ? call.length : 0;
    switch (call.operation) {
    case WEFT_COLL_GATHERV:
        return {.sent = with_root, .expected = is_root ? call.receive_blocks[rank].length : 0};
    case WEFT_COLL_SCATTERV:
        return {.sent = is_root ? call.send_blocks[rank].length : 0, .expected = with_root};
    case WEFT_COLL_ALLGATHERV:
        return {.sent = call.length, .expected = call.receive_blocks[rank].length};
    case WEFT_COLL_ALLTOALLV:
        return {.sent = call.send_blocks[rank].length, .expected = call.receive_blocks[rank].length};
    default: return {};
    }
}

} // namespace weft
