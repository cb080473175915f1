// Whatever a ring holds, its reader stays inside it.
#include <algorithm>
#include <memory>

#include "ring.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace weft::sm;
    const auto ring = std::make_unique<Ring>();
    // Only the first word of each line can be a record.
    for (size_t word = 0; word < std::min(size / sizeof(Record), Ring::capacity / line); ++word) {
        std::memcpy(ring->bytes + word * line, data + word * sizeof(Record), sizeof(Record));
    }
    RingReader reader(ring.get());
    for (Record record{}; reader.peek(record); reader.pop(record)) {
        if (record.chunk == Record::in_ring) {
            const std::byte *message = reader.message(record);
            if (message == nullptr) { break; }
            if (message + record.size > std::end(ring->bytes)) { __builtin_trap(); }
        } else if (record.chunk != Record::wrap && !reader.can_skip_line()) {
            break;
        }
    }
    return 0;
}
