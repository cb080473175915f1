// Memory that transports may keep registered.
#include "memory.hpp"

#include "base/arguments.hpp"
#include "datatypes/layout.hpp"

#include <cstdlib>
#include <map>
#include <numeric>

namespace weft::mpi {
namespace {

constexpr int64_t weft_alloc_alignment = 64;

/// Weft's block for each address that lies inside one, as a large alignment makes it.
std::map<void *, void *> &enclosing_blocks() {
    static auto &blocks = *new std::map<void *, void *>;
    return blocks;
}

void Alloc_mem(MPI_Aint size, MPI_Info info, void *pointer) {
    void *&memory = *static_cast<void **>(not_null(pointer, "baseptr"));
    const int64_t alignment = wanted_alignment(Hints::of(info));
    // Even an empty block needs an address that MPI_Free_mem takes.
    const uint64_t length = std::max<MPI_Aint>(not_negative(size, "size"), 1);
    void *block = nullptr;
    check(weft_alloc(length + (alignment - weft_alloc_alignment), &block));
    assert(bits(block) % weft_alloc_alignment == 0);
    memory = static_cast<char *>(block) + (alignment - bits(block) % alignment) % alignment;
    if (memory != block) {
        const Lock lock(shared_state);
        enclosing_blocks()[memory] = block;
    }
}

void *take_block(void *memory) {
    const Lock lock(shared_state);
    const auto entry = enclosing_blocks().extract(memory);
    return entry ? entry.mapped() : memory;
}

void Free_mem(void *memory) {
    if (memory && weft_free(take_block(memory)) != WEFT_SUCCESS) {
        fail(MPI_ERR_BASE, "%s", weft_error_message());
    }
}

} // namespace

/// Like any hint, one that makes no sense is ignored.
int64_t wanted_alignment(const Hints &hints) {
    const char *text = hints.get("mpi_minimum_memory_alignment");
    const int64_t wanted = text ? std::max(strtoll(text, nullptr, 10), 1LL) : 1;
    return checked_product(wanted, weft_alloc_alignment / std::gcd(wanted, weft_alloc_alignment));
}

} // namespace weft::mpi

#include "environment/memory.inc"
