// A request of several steps, each of which starts the next request when the one before has completed.
#pragma once

#include <optional>

#include "messages/requests.hpp"

namespace weft {

class Chain final : public Work {
public:
    struct Step {
        weft_step function;
        void *context;
        bool in_background; ///< The progress thread may run it.
    };

    /// The request that stands for the whole. `first` may be null.
    static Request &start(Requests &requests, Request *first, Step step);

    Chain(Requests &requests, Request &whole, Step step)
        : requests_(requests), whole_(whole), step_(step) {}

    /// Null between two requests.
    [[nodiscard]] Request *current() const { return current_; }
    void on_complete(const Request &part);

    bool run() override;
    Sleep arm() override { return must_wait() ? Sleep::soundly : Sleep::never; }

private:
    [[nodiscard]] bool must_wait() const {
        return requests_.engine.in_background && !step_.in_background;
    }
    void follow(Request &part);
    void finish();

    Requests &requests_;
    Request &whole_;
    Step step_;
    Request *current_ = nullptr;
    weft_status status_{WEFT_ANY_SOURCE, WEFT_ANY_TAG, WEFT_SUCCESS, 0, 0};
    std::optional<Error> error_; ///< The first among its parts.
};

} // namespace weft
