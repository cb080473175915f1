// Memory that ends at a page which cannot be touched, so that reading too far is a crash.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <new>
#include <string_view>

namespace conform {

class Fenced {
public:
    explicit Fenced(size_t capacity) : size_((capacity / page() + 1) * page()) {
        void *mapping = mmap(nullptr, size_ + page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED || mprotect(mapping, size_, PROT_READ | PROT_WRITE) < 0) {
            throw std::bad_alloc();
        }
        base_ = static_cast<char *>(mapping);
    }
    Fenced(const Fenced &) = delete;
    Fenced &operator=(const Fenced &) = delete;
    ~Fenced() { munmap(base_, size_ + page()); }

    /// Copies `bytes` so that they end `gap` bytes before the fence.
    char *place(std::string_view bytes, size_t gap = 0) {
        char *start = base_ + size_ - gap - bytes.size();
        bytes.copy(start, bytes.size());
        return start;
    }

private:
    static size_t page() { return static_cast<size_t>(getpagesize()); }

    size_t size_;
    char *base_;
};

} // namespace conform
