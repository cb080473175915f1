// Counts each rank's heap, that of its plugins too, by standing in front of glibc's allocator.
#include <malloc.h>

#include <algorithm>

#include "cluster.hpp"

weft::simulation::Rank *weft::simulation::payer = nullptr;

namespace {

void *count(void *block, int64_t sign) {
    if (weft::simulation::Rank *rank = weft::simulation::payer) {
        rank->heap += sign * static_cast<int64_t>(malloc_usable_size(block));
        rank->counts.memory = std::max(rank->counts.memory, rank->heap);
    }
    return block;
}

} // namespace

extern "C" {
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

#pragma GCC visibility push(default)
void *malloc(size_t size) noexcept { return count(__libc_malloc(size), 1); }
void *calloc(size_t number, size_t size) noexcept { return count(__libc_calloc(number, size), 1); }
void *realloc(void *block, size_t size) noexcept {
    return count(__libc_realloc(count(block, -1), size), 1);
}
void *aligned_alloc(size_t alignment, size_t size) noexcept {
    return count(__libc_memalign(alignment, size), 1);
}
void free(void *block) noexcept { __libc_free(count(block, -1)); }
#pragma GCC visibility pop
}
