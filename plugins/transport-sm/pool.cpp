#include "pool.hpp"

namespace weft::sm {

bool Pool::open() {
    if (std::exchange(tried_, true)) { return memory_ != nullptr; }
    try {
        file_ = kit::make_shared_file("weft-sm-pool", size);
        memory_ = kit::map_shared_file(file_, size);
    } catch (const std::runtime_error &) { return false; }
    for (size_t number = chunk_count; number-- > 0;) { give(static_cast<uint8_t>(number)); }
    return true;
}

} // namespace weft::sm
