// Errors inside the library. They become status codes at the edge of the API.
#pragma once

#include <fmt/core.h>
#include <weft/weft.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace weft {

struct Error : std::runtime_error {
    weft_error code;

    template <class... Args>
    Error(weft_error kind, fmt::format_string<Args...> format, Args &&...args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code(kind) {}
};

} // namespace weft
