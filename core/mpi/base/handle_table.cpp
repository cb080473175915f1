#include "handle_table.hpp"

#include <algorithm>
#include <cassert>

namespace weft::mpi {
namespace {

// Not `shared_state`, under which objects are made and destroyed.
constinit std::mutex tables;

} // namespace

uint32_t HandleTable::add(void *object) {
    const Lock lock(tables);
    if (vacant_ && !vacant_->empty()) {
        const uint32_t index = vacant_->back();
        vacant_->pop_back();
        slots_[index] = object;
        return index;
    }
    const uint32_t index = size_;
    if (index == limit) { throw std::bad_alloc(); }
    if (index == capacity_) {
        const uint32_t capacity = std::max(64U, 2 * capacity_);
        auto **grown = new void *[capacity + 1];
        std::copy_n(slots_.load(), index, grown);
        grown[capacity] = slots_; // Kept, since another thread may be reading it.
        slots_ = grown;
        capacity_ = capacity;
    }
    slots_[index] = object;
    size_ = index + 1;
    return index;
}

void HandleTable::remove(uint32_t index) {
    const Lock lock(tables);
    assert(index < size_ && slots_[index]);
    slots_[index] = nullptr;
    if (!vacant_) { vacant_ = new std::vector<uint32_t>; }
    vacant_->push_back(index);
}

} // namespace weft::mpi
