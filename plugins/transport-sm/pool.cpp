#include "pool.hpp"

namespace weft::sm {

bool Pool::open() {
    if (std::exchange(tried_, true)) { return mapped(); }
    try {
        file_ = kit::make_shared_file("weft-sm-pool", size);
        map(file_);
    } catch (const std::exception &) { file_.reset(); }
    return mapped();
}

int Pool::claim_next(uint64_t ticket) {
    for (int tries = 0; tries < chunk_count; ++tries) {
        last_claimed_ = (last_claimed_ + 1) % chunk_count;
        if ((*this)[last_claimed_].claim(ticket)) { return last_claimed_; }
    }
    return -1;
}

void Pool::free_all(uint64_t ticket) const {
    for (size_t number = 0; mapped() && number < chunk_count; ++number) {
        Chunk &chunk = (*this)[number];
        if (chunk.holder.load(std::memory_order_relaxed) == ticket) { chunk.free(); }
    }
}

} // namespace weft::sm
