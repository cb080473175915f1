// Errors inside the library. They become status codes at the edge of the API.
#pragma once

#include <fmt/core.h>
#include <weft/weft.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace weft {

constexpr weft_error last_error_code = WEFT_ERR_REVOKED;

struct Error : std::runtime_error {
    weft_error code;

    template <class... Args>
    Error(weft_error kind, fmt::format_string<Args...> format, Args &&...args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code(kind) {}
};

/// Makes the error this thread's latest, and returns its code.
weft_error record(const Error &error) noexcept;
weft_error record_current_exception() noexcept;
const char *latest_error_message() noexcept;

} // namespace weft
