#include "base/error.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace weft {
namespace {

// Not a string, which `exit` would destroy before the handlers that may still call Weft.
constinit thread_local std::array<char, 4096> latest_message{};

void remember(const char *text) {
    std::snprintf(latest_message.data(), latest_message.size(), "%s", text);
}

} // namespace

weft_error record(const Error &error) noexcept {
    remember(error.what());
    return error.code;
}

weft_error record_current_exception() noexcept {
    try {
        throw;
    } catch (const Error &error) { return record(error); } catch (const std::bad_alloc &) {
        remember("out of memory");
    } catch (const std::exception &error) { remember(error.what()); }
    return WEFT_ERR_RESOURCE;
}

const char *latest_error_message() noexcept { return latest_message.data(); }

} // namespace weft
