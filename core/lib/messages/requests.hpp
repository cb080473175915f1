// Where requests come from, and what happens when one completes.
#pragma once

#include <new>
#include <utility>

#include "messages/request.hpp"
#include "progress/wait.hpp"

namespace weft {

/// Freed requests are kept, so that starting one seldom allocates. As work, it ends those requests
/// whose completion the progress thread had to leave to the program.
class Requests final : public Work {
public:
    Engine &engine;

    /// Stands for every send that was over as soon as it began.
    Request finished{Stage::done};

    explicit Requests(Engine &own_engine) : engine(own_engine) {}

    template <class... Args> Request &make(Args &&...args) {
        if (free_ == nullptr) [[unlikely]] { grow(); }
        return *new (std::exchange(free_, static_cast<Request *>(free_->next)))
            Request(std::forward<Args>(args)...);
    }

    /// Only `extras` needs destroying, and the code for that stays out of the callers.
    void free(Request &request) {
        if (&request == &finished) { return; }
        if (request.extras) [[unlikely]] { drop_extras(request); }
        request.next = std::exchange(free_, &request);
    }

    void complete(Request &request) {
        assert(!request.done() && !request.linked());
        request.stage = Stage::done;
        if (request.orphan || request.extras) [[unlikely]] { notify(request); }
    }

    /// Takes it from wherever it waits, and completes it.
    void fail(Request &request, const Error &error);

    /// At the end of the job, with whatever the program never waited for.
    void clear();

    bool run() override;
    Sleep arm() override { return engine.in_background ? Sleep::soundly : Sleep::never; }

private:
    struct Slab;

    void grow();
    void notify(Request &request);
    static void drop_extras(Request &request);

    Request *free_ = nullptr;
    Slab *slabs_ = nullptr;
    List<Request> deferred_;
};

/// `activity` is for reports, and may be empty if the request says enough.
[[gnu::always_inline]] inline void wait_for(Engine &engine, Request &request,
                                            const char *activity = "") {
    Request *const awaited = &request;
    wait(engine, {.name = activity, .requests = {&awaited, 1}}, [&] { return request.done(); });
}

} // namespace weft
