#include "messages/request.hpp"

#include <array>

namespace weft {

Buffer Buffer::growing(std::string &text) {
    static constexpr weft_packer appender{
        nullptr, [](void *to, uint64_t, const void *piece, size_t size) {
            static_cast<std::string *>(to)->append(static_cast<const char *>(piece), size);
        }};
    return {&text, INT64_MAX, &appender};
}

struct RequestPool::Slab {
    Slab *next;
    std::array<Request, 128> requests;
};

void RequestPool::grow() {
    auto *slab = new Slab;
    slab->next = std::exchange(slabs_, slab);
    for (Request &request : slab->requests) { free(request); }
}

void RequestPool::drop_extras(Request &request) { request.extras.reset(); }

void RequestPool::clear() {
    while (slabs_ != nullptr) { delete std::exchange(slabs_, slabs_->next); }
    free_ = nullptr;
}

Request finished_request(Stage::done);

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
    child.parent = this;
    child.pending = counter;
    child.orphan = true;
    ++children;
    if (counter != nullptr) { ++*counter; }
}

void Request::fail(const Error &error) {
    if (linked()) { unlink(); }
    set_error(error);
    complete();
}

void Request::notify() {
    if (extras) {
        extras->bulk.reset();
        if (const auto callback = std::exchange(extras->callback, nullptr)) {
            callback(extras->context, &status);
        }
    }
    if (parent != nullptr) {
        // After an error the counter stays up, so that no algorithm goes on with data that never came.
        if (status.error != WEFT_SUCCESS) {
            parent->set_error(*extras->error);
        } else if (pending != nullptr) {
            --*pending;
        }
        if (--parent->children == 0 && parent->joins) { parent->complete(); }
    }
    if (orphan) { requests.free(*this); }
}
