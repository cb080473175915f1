#include "messages/chain.hpp"

namespace weft {

Request &Chain::start(Requests &requests, Request *first, Step step) {
    Request &whole = requests.make();
    whole.joins = true;
    whole.more().chain = std::make_shared<Chain>(requests, whole, step);
    whole.chain()->follow(first != nullptr ? *first : requests.finished);
    return whole;
}

void Chain::follow(Request &part) {
    if (part.done()) {
        on_complete(part);
        return requests_.free(part);
    }
    current_ = &part;
    whole_.adopt(part, nullptr);
}

/// This may be inside a transport's upcall, where a step could not call the API.
void Chain::on_complete(const Request &part) {
    current_ = nullptr;
    whole_.children = 0;
    status_ = part.status;
    if (status_.error != WEFT_SUCCESS && !error_) { error_ = part.error(); }
    requests_.engine.schedule(*this);
}

bool Chain::run() {
    if (must_wait()) {
        requests_.engine.keep(*this);
        return false;
    }
    requests_.engine.lock.hold();
    if (Request *next = step_.function(step_.context, &status_)) {
        follow(*next);
    } else {
        finish();
    }
    return true;
}

void Chain::finish() {
    if (status_.error != WEFT_SUCCESS) {
        const bool known = error_ && error_->code == status_.error;
        whole_.set_error(known ? *error_ : Error(status_.error, "a step of the request failed"));
    }
    whole_.status = status_;
    // The request owns this chain, and may free itself.
    const std::shared_ptr<Chain> self = std::move(whole_.extras->chain);
    requests_.complete(whole_);
}

} // namespace weft
