// This process's limits, and words for a link that ends at one, so that nobody takes the peer for the
// cause.
#pragma once

#include <sys/resource.h>

#include <cerrno>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <system_error>

namespace weft::kit {

inline bool out_of_files(int error) { return error == EMFILE || error == ENFILE; }

inline size_t file_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/// Whether ulimit -f allows a file of this size, be it only memory. If not, it sets errno. The kernel's
/// own answer would be SIGXFSZ.
inline bool file_size_allowed(size_t size) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur) { return true; }
    errno = EFBIG;
    return false;
}

/// Whether the reason for the end of a link or a dial blames this process.
inline bool is_own_shortage(std::string_view reason) {
    return reason.find("this process is out of ") != std::string_view::npos;
}

inline constexpr const char *no_memory_left = "this process is out of memory; see ulimit -v";

inline std::string no_files_left() {
    return "this process is out of file descriptors: all " + std::to_string(file_limit()) +
           " are in use, and each peer needs one; raise ulimit -n";
}

/// Why a link ends. Making one never throws: with no memory for its words, it says that instead.
class Reason {
public:
    Reason() = default;

    explicit Reason(std::string_view words) noexcept {
        keep([&] { return words; });
    }

    explicit Reason(const std::exception &error) noexcept {
        const auto *system = dynamic_cast<const std::system_error *>(&error);
        const int code = system != nullptr ? system->code().value() : 0;
        if (code == ENOMEM || dynamic_cast<const std::bad_alloc *>(&error) != nullptr) {
            no_memory_ = true;
        } else {
            keep([&] { return code == EMFILE ? no_files_left() : error.what(); });
        }
    }

    [[nodiscard]] const char *c_str() const { return no_memory_ ? no_memory_left : words_.c_str(); }
    [[nodiscard]] bool empty() const { return !no_memory_ && words_.empty(); }
    [[nodiscard]] bool own_shortage() const { return is_own_shortage(c_str()); }

private:
    template <class Words> void keep(Words words) noexcept {
        try {
            words_ = words();
        } catch (const std::bad_alloc &) { no_memory_ = true; }
    }

    std::string words_;
    bool no_memory_ = false;
};

} // namespace weft::kit
