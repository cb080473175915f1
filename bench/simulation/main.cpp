// Runs the real core and collective plugins for many ranks, and prints what each step costs the worst
// of them.
#include <fmt/core.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "cluster.hpp"
#include "process/job.hpp"

using namespace weft::simulation;

namespace {

weft_comm *world() { return weft_world(); }
int own_rank() { return weft_comm_rank(world()); }
int job_size() { return static_cast<int>(hosts().size()); }

void require(bool holds, const char *what) {
    if (holds) { return; }
    fmt::print(stderr, "rank {}: {} failed: {}\n", self().number, what, weft_error_message());
    std::_Exit(1);
}

void check(weft_error error) { require(error == WEFT_SUCCESS, "a call"); }

int64_t sum_of_ranks(weft_comm *comm) {
    int64_t sum = own_rank();
    check(weft_allreduce(comm, WEFT_IN_PLACE, &sum, 1, weft_op_builtin(WEFT_SUM, WEFT_INT64), nullptr));
    return sum;
}

int64_t sum_between(int64_t first, int64_t end) { return (first + end - 1) * (end - first) / 2; }

/// On a twisted torus, which any number of ranks fills.
void halo() {
    const auto side = static_cast<int>(std::cbrt(job_size()));
    const std::array<int, 6> steps = {1, -1, side, -side, side * side, -side * side};
    const auto beside = [](int step) { return (own_rank() + step + job_size()) % job_size(); };
    const int own = own_rank();
    std::array<int, 6> got{};
    std::array<weft_request *, 12> requests{};
    for (int face = 0; face < 6; ++face) {
        check(weft_irecv(world(), beside(-steps[face]), face, &got[face], sizeof own, &requests[face]));
        check(weft_isend(world(), beside(steps[face]), face, &own, sizeof own, &requests[6 + face]));
    }
    check(weft_wait_all(12, requests.data(), nullptr));
    for (int face = 0; face < 6; ++face) { require(got[face] == beside(-steps[face]), "the halo"); }
}

void dup() {
    weft_comm *copy = nullptr;
    check(weft_comm_dup(world(), &copy));
    require(sum_of_ranks(copy) == sum_between(0, job_size()), "the duplicate's sum");
    check(weft_comm_free(copy));
}

void split() {
    weft_comm *host = nullptr;
    check(weft_comm_split_by_host(world(), 0, own_rank(), &host));
    const int first = own_rank() - own_rank() % static_cast<int>(ranks_per_host);
    require(sum_of_ranks(host) == sum_between(first, std::min<int>(job_size(), first + ranks_per_host)),
            "the host's sum");
    check(weft_comm_free(host));
}

void bcast() {
    int value = own_rank();
    check(weft_bcast(world(), &value, sizeof value, job_size() / 3, nullptr));
    require(value == job_size() / 3, "the broadcast");
}

void gather() {
    static std::vector<int> all;
    const int own = own_rank();
    if (const Uncounted uncounted; own == 0) { all.resize(job_size()); }
    check(weft_gather(world(), &own, all.data(), sizeof own, 0, nullptr));
    for (int other = 0; own == 0 && other < job_size(); ++other) {
        require(all[other] == other, "the gather");
    }
}

struct Step {
    const char *name;
    void (*run)();
    Counts worst{};
    uint64_t ended = 0;
};

std::array steps = {
    Step{"init", [] { check(weft_init(WEFT_THREADS_SERIALIZED)); }},
    Step{"halo", halo},
    Step{"barrier", [] { check(weft_barrier(world(), nullptr)); }},
    Step{"dup", dup},
    Step{"split", split},
    Step{"bcast", bcast},
    Step{"allreduce", [] { require(sum_of_ranks(world()) == sum_between(0, job_size()), "the sum"); }},
    Step{"gather", gather},
    Step{"finalize", [] { check(weft_finalize()); }},
};

/// No rank begins a step before all have ended the last. Meanwhile it serves the others, as its
/// progress thread would.
void run_steps() {
    static Meeting meeting;
    for (Step &step : steps) {
        self().counts = {.memory = self().heap};
        step.run();
        step.ended = rounds();
        for (const uint64_t ticket = meeting.enter(); !meeting.has_passed(ticket); sleep()) {
            if (world() != nullptr) { check(weft_progress()); }
        }
        for (const auto count :
             {&Counts::memory, &Counts::links, &Counts::messages, &Counts::bytes, &Counts::cards}) {
            step.worst.*count = std::max(step.worst.*count, self().counts.*count);
        }
    }
}

} // namespace

int main(int argc, char **argv) {
    constexpr long most_ranks = 1'000'000;
    const long ranks = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
    if (ranks < 1 || ranks > most_ranks) {
        fmt::print(stderr, "usage: simulate RANKS\n");
        return 2;
    }
    // Failover's pings go by the real clock, on which a simulated round can take seconds.
    for (const char *name : {"WEFT_FAILOVER", "WEFT_PROGRESS_THREAD", "WEFT_SPIN_MICROSECONDS",
                             "WEFT_YIELD_MICROSECONDS"}) {
        setenv(name, "0", 1);
    }
    setenv("WEFT_COLL_SM_SMALL", "64", 0); // Or the notes of 100,000 ranks would take 7 GB.

    // A plugin is loaded once for all ranks, so none pays for that.
    const weft::Settings settings(weft::own_folder());
    const weft::Catalog loaded(settings, weft::Catalog::Purpose::job);
    if (!run(ranks, run_steps)) {
        fmt::print(stderr, "the ranks wait for each other for ever\n");
        std::_Exit(1);
    }

    constexpr std::string_view row = "{:10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}\n";
    fmt::print(row, "step", "KiB", "links", "messages", "bytes", "cards", "rounds");
    uint64_t began = 0;
    for (const auto &[name, function, worst, ended] : steps) {
        fmt::print(row, name, worst.memory / 1024, worst.links, worst.messages, worst.bytes,
                   worst.cards, ended - std::exchange(began, ended));
    }
}
