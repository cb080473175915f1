#include "messages/requests.hpp"

#include <array>

#include "messages/chain.hpp"
#include "messages/unpacker.hpp"

namespace weft {

struct Requests::Slab {
    Slab *next;
    std::array<Request, 128> requests;
};

void Requests::grow() {
    auto *slab = new Slab;
    slab->next = std::exchange(slabs_, slab);
    for (Request &request : slab->requests) { free(request); }
}

void Requests::drop_extras(Request &request) { request.extras.reset(); }

void Requests::clear() {
    while (!deferred_.empty()) { deferred_.pop_front(); }
    while (slabs_ != nullptr) { delete std::exchange(slabs_, slabs_->next); }
    free_ = nullptr;
}

void Requests::fail(Request &request, const Error &error) {
    if (request.linked()) { request.unlink(); }
    request.set_error(error);
    complete(request);
}

void Requests::notify(Request &request) {
    if (Extras *extras = request.extras.get()) {
        extras->bulk.reset();
        if (engine.in_background && (extras->callback != nullptr || extras->unpacker)) {
            request.stage = Stage::deferred;
            deferred_.push_back(request);
            return engine.keep(*this);
        }
        if (extras->unpacker) { extras->unpacker->catch_up(); }
        if (const auto callback = std::exchange(extras->callback, nullptr)) {
            if (request.status.error != WEFT_SUCCESS) { record(request.error()); }
            callback(extras->context, &request.status);
        }
    }

    Request *parent = request.parent;
    if (parent != nullptr && parent->chain() != nullptr) {
        parent->chain()->on_complete(request);
    } else if (parent != nullptr) {
        // After an error the counter stays up, so that no algorithm goes on with data that never came.
        if (request.status.error != WEFT_SUCCESS) {
            parent->set_error(request.error());
        } else if (request.pending != nullptr) {
            --*request.pending;
        }
        if (request.pending != nullptr) { engine.hasten(*parent->call); }
        assert(parent->children > 0);
        if (--parent->children == 0 && parent->joins) { complete(*parent); }
    }
    if (request.orphan) { free(request); }
}

bool Requests::run() {
    if (engine.in_background) {
        engine.keep(*this);
        return false;
    }
    while (!deferred_.empty()) { complete(deferred_.pop_front()); }
    return true;
}

} // namespace weft
