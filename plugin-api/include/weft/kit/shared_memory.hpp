// Anonymous shared memory. It is reserved when made, so touching it raises no SIGBUS, and it goes with
// the last process that maps it, however that ends.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <weft/kit/fd.hpp>
#include <weft/kit/shortage.hpp>

namespace weft::kit {

struct Unmap {
    size_t size = 0;
    void operator()(std::byte *base) const { munmap(base, size); }
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

/// Its pages are yet to be reserved.
inline Fd make_sparse_file(const char *name, size_t size) {
    if (!file_size_allowed(size)) {
        throw std::system_error(EFBIG, std::generic_category(),
                                "ulimit -f allows no " + std::to_string((size + 1023) / 1024) +
                                    " KiB of shared memory");
    }
    Fd file(check(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot make shared memory"));
    check(ftruncate(file.get(), static_cast<off_t>(size)), "cannot make shared memory");
    fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
    return file;
}

inline void reserve(const Fd &file, size_t begin, size_t end) {
    int result = 0;
    while (begin < end &&
           (result = fallocate(file.get(), 0, static_cast<off_t>(begin),
                               static_cast<off_t>(end - begin))) < 0 &&
           errno == EINTR) {}
    check(result, "cannot reserve shared memory");
}

inline Fd make_shared_file(const char *name, size_t size) {
    Fd file = make_sparse_file(name, size);
    reserve(file, 0, size);
    return file;
}

inline Mapping map_shared_file(const Fd &file, size_t size, int flags = MAP_POPULATE) {
    if (!file) {
        throw std::system_error(EMFILE, std::generic_category(),
                                "shared memory did not arrive (see ulimit -n)");
    }
    struct stat status{};
    check(fstat(file.get(), &status), "cannot examine shared memory");
    if (static_cast<size_t>(status.st_size) < size) {
        throw std::runtime_error("shared memory is too short");
    }
    void *base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file.get(), 0);
    check(base == MAP_FAILED ? -1 : 0, "cannot map shared memory");
    return {static_cast<std::byte *>(base), Unmap{size}};
}

} // namespace weft::kit
