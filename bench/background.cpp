#include "background.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

namespace weft::bench {
namespace {

using Seconds = std::chrono::duration<double>;

Seconds now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The time that the slowest rank spends inside Weft for an operation, if all sleep after its start.
Seconds time_inside(weft_comm *comm, const std::function<weft_request *()> &start, Seconds sleep) {
    check(weft_barrier(comm, nullptr));
    const Seconds began = now();
    weft_request *request = start();
    const Seconds started = now();
    std::this_thread::sleep_for(sleep);
    const Seconds woke = now();
    check(weft_wait(&request, nullptr));

    std::array inside{(started - began + now() - woke).count()};
    world().allreduce(inside, WEFT_MAX);
    return Seconds(inside[0]);
}

double median_overlap(weft_comm *comm, const std::function<weft_request *()> &start) {
    std::array<double, 21> overlaps{};
    time_inside(comm, start, {});
    for (double &overlap : overlaps) {
        const Seconds alone = time_inside(comm, start, {});
        overlap = 100 * (1 - time_inside(comm, start, alone) / alone);
    }
    std::ranges::sort(overlaps);
    return overlaps[overlaps.size() / 2];
}

} // namespace

double cpu_while_blocked(weft_comm *comm, size_t milliseconds) {
    const std::chrono::milliseconds length(milliseconds);
    const Seconds before = now(CLOCK_PROCESS_CPUTIME_ID);
    if (weft_comm_rank(comm) == 0) { check(weft_recv(comm, 1, 0, nullptr, 0, nullptr)); }
    if (weft_comm_rank(comm) == 1) {
        std::this_thread::sleep_for(length);
        check(weft_send(comm, 0, 0, nullptr, 0));
    }
    return 100 * (now(CLOCK_PROCESS_CPUTIME_ID) - before) / length;
}

double cpu_while_computing(weft_comm *comm, size_t milliseconds) {
    const std::chrono::milliseconds length(milliseconds);
    const auto others = [] { return now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID); };
    check(weft_barrier(comm, nullptr));
    const Seconds before = others();
    for (const Seconds end = now() + length; weft_comm_rank(comm) == 0 && now() < end;) {}
    return 100 * std::max(Seconds(), others() - before) / length;
}

double overlap_of_send(weft_comm *comm, size_t bytes) {
    std::vector<char> data(bytes, 1);
    return median_overlap(comm, [&] {
        weft_request *request = nullptr;
        if (weft_comm_rank(comm) == 0) { check(weft_isend(comm, 1, 0, data.data(), bytes, &request)); }
        if (weft_comm_rank(comm) == 1) { check(weft_irecv(comm, 0, 0, data.data(), bytes, &request)); }
        return request;
    });
}

double overlap_of_allreduce(weft_comm *comm, size_t bytes) {
    const std::vector<double> terms(bytes / sizeof(double), 1);
    std::vector<double> sums(terms.size());
    return median_overlap(comm, [&] {
        weft_request *request = nullptr;
        check(weft_allreduce(comm, terms.data(), sums.data(), sums.size(), op<double>(WEFT_SUM),
                             &request));
        return request;
    });
}

} // namespace weft::bench
