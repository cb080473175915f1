#include "bulk.hpp"

#include <weft/kit/binding.hpp>

#include "agreement.hpp"

namespace weft::sm {

using namespace kit;

/// Ranks on unlike cores would choose unlike sizes, so rank 0 chooses for all.
Task Bulk::fit_to_cache(Comm comm) {
    if (limits_.buffer != 0 && limits_.chunk != 0) { co_return; }
    constexpr uint64_t usual = 512 << 10;
    uint64_t cache = comm.rank() == 0 ? core_cache_size() : 0;
    co_await agree_on_largest(comm, cache);
    cache = std::clamp(std::bit_floor(cache != 0 ? cache : usual), usual / 2, usual * 2);
    if (limits_.buffer == 0) { limits_.buffer = cache / depth; }
    if (limits_.chunk == 0) { limits_.chunk = cache / depth / 2; }
}

bool Bulk::fits(const weft_call &call) const {
    if (limits_.buffer == 0) { return true; } // Until fit_to_cache has run, all may.
    constexpr size_t least_slot = 4 << 10;    // That is worth a round of its own.
    const auto fits_slots = [&](size_t each) { return each <= limits_.buffer / team_.ranks; };
    switch (call.operation) {
    case WEFT_COLL_BCAST:
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLGATHERV: return true;
    // A long message takes one copy, and both of its ends work at it.
    case WEFT_COLL_GATHER:
    case WEFT_COLL_SCATTER: return call.length <= limits_.deal_bytes;
    case WEFT_COLL_ALLTOALL:
        return call.length <= limits_.deal_bytes &&
               fits_slots(std::min<size_t>(call.length, least_slot));
    case WEFT_COLL_REDUCE_SCATTER: return fits_slots(call.reducer->element);
    case WEFT_COLL_SCAN:
    case WEFT_COLL_EXSCAN:
        return call.reducer->element <= limits_.buffer && may_chain_scan(team_, *call.reducer);
    default: return call.reducer->element <= limits_.buffer;
    }
}

Task Bulk::serve(Comm comm) {
    switch (comm.call().operation) {
    case WEFT_COLL_BCAST: return bcast(comm);
    case WEFT_COLL_GATHER: return gather(comm);
    case WEFT_COLL_SCATTER: return scatter(comm);
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLGATHERV: return allgather(comm);
    case WEFT_COLL_ALLTOALL: return alltoall(comm);
    case WEFT_COLL_REDUCE_SCATTER: return reduce_scatter(comm);
    case WEFT_COLL_SCAN:
    case WEFT_COLL_EXSCAN: return scan(comm);
    default: return reduce(comm);
    }
}

/// Short rounds let a reader start early. Ranks that share CPUs take turns anyway, and want few rounds.
size_t Bulk::round_size(size_t length, size_t slices) const {
    if (team_.crowded != 0) { return limits_.buffer; }
    const size_t most = limits_.chunk * slices;
    const size_t wanted = std::clamp(std::bit_floor(length / depth), (most + 3) / 4, most);
    return std::min(wanted, limits_.buffer);
}

void Bulk::post(const Round &round, ConstBytes data, Range gap) {
    assert(round.number <= all_drained_ + depth);
    assert(gap.end() <= data.size() && data.size() <= limits_.buffer);
    std::byte *own = buffer(team_.rank, round);
    copy(data.first(gap.offset), own);
    copy(data.subspan(gap.end()), own + gap.end());
    mark(&Seat::posted, round);
}

} // namespace weft::sm
