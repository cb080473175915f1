// The API of waiting, testing and combining requests.
#include <algorithm>

#include "api/edge.hpp"
#include "messages/chain.hpp"
#include "messages/protocol.hpp"

using namespace weft;

namespace {

using Handles = std::span<weft_request *>;

Handles handles(int count, weft_request **first) {
    if (count < 0) [[unlikely]] { throw Error(WEFT_ERR_ARGUMENT, "count {} is negative", count); }
    check_buffer(first, static_cast<uint64_t>(count), "the list of requests");
    return {first, static_cast<size_t>(count)};
}

bool is_over(const Request *request) { return request == nullptr || request->done(); }

/// Frees a request that is over. A null one has the status of a finished send.
[[gnu::always_inline]] inline weft_error collect(weft_request *&handle, weft_status *status) {
    Request &request = handle != nullptr ? *std::exchange(handle, nullptr) : process->requests.finished;
    const weft_error error = outcome(request, status);
    process->requests.free(request);
    return error;
}

weft_error collect_all(Handles all, weft_status *statuses) {
    // Backwards, so that the message left for the caller is that of the first error.
    weft_error first = WEFT_SUCCESS;
    for (size_t i = all.size(); i-- > 0;) {
        const weft_error error = collect(all[i], statuses != nullptr ? &statuses[i] : nullptr);
        if (error != WEFT_SUCCESS) { first = error; }
    }
    return first;
}

/// True once all are over. It does not look again at those that it has seen over.
auto all_over(Handles all) {
    return [next = all.begin(), end = all.end()]() mutable {
        while (next != end && is_over(*next)) { ++next; }
        return next == end;
    };
}

/// True once one is complete, or if none is active.
auto any_over(Handles all, int &index) {
    return [all, &index] {
        const auto done = std::find_if(all.begin(), all.end(),
                                       [](Request *one) { return one != nullptr && one->done(); });
        index = done != all.end() ? static_cast<int>(done - all.begin()) : -1;
        return index >= 0 || std::all_of(all.begin(), all.end(), is_over);
    };
}

weft_error collect_one(Handles all, int index, weft_status *status) {
    return index >= 0 ? collect(all[static_cast<size_t>(index)], status)
                      : outcome(process->requests.finished, status);
}

} // namespace

weft_error weft_wait(weft_request **request, weft_status *status) {
    return locked([&] {
        weft_request *&handle = required(request, "the request");
        if (!is_over(handle)) { wait_for(process->engine, *handle); }
        return collect(handle, status);
    });
}

weft_error weft_test(weft_request **request, int *done, weft_status *status) {
    return weft_test_all(1, request, done, status);
}

weft_error weft_wait_any(int count, weft_request **list, int *index, weft_status *status) {
    return locked([&] {
        const Handles all = handles(count, list);
        const bool single = std::count(all.begin(), all.end(), nullptr) == count - 1;
        wait(process->engine, {.requests = all, .needs_all = single},
             any_over(all, required(index, "the place for the index")));
        return collect_one(all, *index, status);
    });
}

weft_error weft_test_any(int count, weft_request **list, int *done, int *index, weft_status *status) {
    return locked([&] {
        const Handles all = handles(count, list);
        int &flag = required(done, "the place for the flag");
        flag = test(any_over(all, required(index, "the place for the index"))) ? 1 : 0;
        return flag != 0 ? collect_one(all, *index, status) : WEFT_SUCCESS;
    });
}

weft_error weft_wait_all(int count, weft_request **list, weft_status *statuses) {
    return locked([&] {
        const Handles all = handles(count, list);
        wait(process->engine, {.requests = all}, all_over(all));
        return collect_all(all, statuses);
    });
}

weft_error weft_test_all(int count, weft_request **list, int *done, weft_status *statuses) {
    return locked([&] {
        const Handles all = handles(count, list);
        int &flag = required(done, "the place for the flag");
        flag = test(all_over(all)) ? 1 : 0;
        return flag != 0 ? collect_all(all, statuses) : WEFT_SUCCESS;
    });
}

weft_error weft_peek(const weft_request *request, int *done, weft_status *status) {
    return locked([&] {
        required(done, "the place for the flag") = is_over(request) ? 1 : 0;
        return *done != 0 ? outcome(request != nullptr ? *request : process->requests.finished, status)
                          : WEFT_SUCCESS;
    });
}

weft_error weft_progress() {
    return locked([] {
        require_job();
        test([] { return false; });
    });
}

weft_error weft_cancel(weft_request *request) {
    return locked([&] {
        Request &target = required(request, "the request");
        if (!target.done()) { cancel(job().messenger, target); }
    });
}

weft_error weft_request_free(weft_request *request) {
    return locked([&] {
        if (request == nullptr) { return; }
        if (request->done()) { return process->requests.free(*request); }
        request->orphan = true;
    });
}

weft_error weft_request_on_complete(weft_request *request,
                                    void (*callback)(void *, const weft_status *), void *context) {
    return locked([&] {
        required(callback, "the callback");
        if (required(request, "the request").done()) {
            outcome(*request, nullptr);
            return callback(context, &request->status);
        }
        Extras &extras = request->more();
        if (extras.callback != nullptr) {
            throw Error(WEFT_ERR_ARGUMENT, "the request has a callback already");
        }
        extras.callback = callback;
        extras.context = context;
    });
}

weft_error weft_request_join(int count, weft_request **list, weft_request **joined) {
    return locked([&] {
        const Handles all = handles(count, list);
        weft_request *&result = required(joined, "the place for the request");
        Request &whole = process->requests.make();
        whole.joins = true;
        for (weft_request *&handle : all) {
            Request *part = std::exchange(handle, nullptr);
            if (!is_over(part)) {
                whole.adopt(*part, nullptr);
            } else if (part != nullptr) {
                if (part->status.error != WEFT_SUCCESS) { whole.set_error(part->error()); }
                process->requests.free(*part);
            }
        }
        if (whole.children == 0) { process->requests.complete(whole); }
        result = &whole;
    });
}

weft_error weft_request_create(weft_request **request) {
    return locked([&] {
        require_job();
        weft_request *&result = required(request, "the place for the request");
        result = &process->requests.make(Stage::programs);
    });
}

weft_error weft_request_complete(weft_request *request) {
    return locked([&] {
        if (required(request, "the request").stage != Stage::programs) {
            throw Error(WEFT_ERR_ARGUMENT, "the request is complete, or not from weft_request_create");
        }
        process->requests.complete(*request);
    });
}

weft_error weft_request_offload(void (*function)(void *), void *context, weft_request **request) {
    return locked([&] {
        weft_request *&result = required(request, "the place for the request");
        result = &require_job().worker.submit(&required(function, "the function"), context);
    });
}

weft_error weft_request_chain(weft_request *first, weft_step step, void *context, unsigned flags,
                              weft_request **chain) {
    return locked([&] {
        require_job();
        weft_request *&result = required(chain, "the place for the request");
        if ((flags & ~WEFT_BACKGROUND) != 0) {
            throw Error(WEFT_ERR_ARGUMENT, "flags {:#x} are unknown", flags);
        }
        result =
            &Chain::start(process->requests, first, {&required(step, "the step"), context, flags != 0});
    });
}
