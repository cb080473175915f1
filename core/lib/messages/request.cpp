#include "messages/request.hpp"

namespace weft {

Buffer Buffer::growing(std::string &text) {
    static constexpr weft_packer appender{
        nullptr, [](void *to, uint64_t, const void *piece, size_t size) {
            static_cast<std::string *>(to)->append(static_cast<const char *>(piece), size);
        }};
    return {&text, INT64_MAX, &appender};
}

} // namespace weft

using namespace weft;

Extras &Request::more() {
    if (!extras) { extras = std::make_unique<Extras>(); }
    return *extras;
}

void Request::set_error(const Error &error) {
    if (status.error != WEFT_SUCCESS) { return; }
    status.error = error.code;
    more().error = std::make_unique<Error>(error);
}

void Request::adopt(Request &child, weft_pending *counter) {
    assert(child.parent == nullptr && !child.done());
    child.parent = this;
    child.pending = counter;
    child.orphan = true;
    ++children;
    if (counter != nullptr) { ++*counter; }
}
