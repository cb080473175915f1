// Memory that follows a long run of valid addresses, so that a region can be vast and still cheap.
#pragma once

#include <sys/mman.h>

#include <cassert>
#include <new>
#include <span>
#include <weft/kit/fd.hpp>

namespace conform {

class Padded {
public:
    /// The padding is one tile, mapped again and again, since an adapter pins all that it registers.
    Padded(size_t padding, size_t size) : padding_(padding), size_(size) {
        assert(padding % tile_size == 0);
        base_ = map(nullptr, padding + size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        const weft::kit::Fd tile(weft::kit::check(memfd_create("tile", MFD_CLOEXEC), "memfd_create"));
        weft::kit::check(ftruncate(tile.get(), tile_size), "ftruncate");
        for (size_t at = 0; at < padding; at += tile_size) {
            map(base_ + at, tile_size, MAP_SHARED | MAP_FIXED, tile.get());
        }
    }
    Padded(const Padded &) = delete;
    Padded &operator=(const Padded &) = delete;
    ~Padded() { munmap(base_, padding_ + size_); }

    [[nodiscard]] std::span<char> bytes() const { return {base_ + padding_, size_}; }

private:
    static constexpr size_t tile_size = size_t{16} << 20;

    static char *map(void *where, size_t size, int flags, int fd) {
        void *mapping = mmap(where, size, PROT_READ | PROT_WRITE, flags, fd, 0);
        if (mapping == MAP_FAILED) { throw std::bad_alloc(); }
        return static_cast<char *>(mapping);
    }

    size_t padding_;
    size_t size_;
    char *base_;
};

} // namespace conform
