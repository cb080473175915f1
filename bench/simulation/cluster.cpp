#include "cluster.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>

#include "process/process.hpp"

namespace weft::simulation {
namespace {

constexpr size_t stack_size = size_t{128} << 10;

struct Fiber {
    Rank rank;
    ucontext_t context{};
    Process *own = nullptr;
    bool woken = false, ended = false;
};

std::vector<Fiber> fibers;
std::vector<uint32_t> host_of_rank, woken;
Fiber *current = nullptr;
ucontext_t scheduler;
uint64_t round = 0;
void (*rank_program)() = nullptr;

void start_fiber() {
    process = current->own = new Process;
    rank_program();
    current->ended = true;
}

void resume(Fiber &fiber) {
    current = &fiber;
    process = fiber.own;
    payer = &fiber.rank;
    swapcontext(&scheduler, &fiber.context);
    payer = nullptr;
}

} // namespace

Rank &self() { return current->rank; }
Rank &rank(uint32_t number) { return fibers[number].rank; }
const std::vector<uint32_t> &hosts() { return host_of_rank; }
uint64_t rounds() { return round; }

Uncounted::Uncounted() : payer_(std::exchange(payer, nullptr)) {}
Uncounted::~Uncounted() { payer = payer_; }

void wake(uint32_t target) {
    const Uncounted uncounted;
    if (!std::exchange(fibers[target].woken, true)) { woken.push_back(target); }
}

void send(uint32_t target, Packet packet) {
    const Uncounted uncounted;
    rank(target).in_flight.push_back(std::move(packet));
    wake(target);
}

void sleep() { swapcontext(&current->context, &scheduler); }

uint64_t Meeting::enter() {
    const uint64_t ticket = passed_;
    if (++entered_ < fibers.size()) { return ticket; }
    entered_ = 0;
    ++passed_;
    for (const Fiber &fiber : fibers) { wake(fiber.rank.number); }
    return ticket;
}

bool run(uint32_t ranks, void (*program)()) {
    void *stacks = mmap(nullptr, ranks * stack_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    kit::check(stacks == MAP_FAILED ? -1 : 0, "cannot map the stacks");
    madvise(stacks, ranks * stack_size, MADV_NOHUGEPAGE);
    rank_program = program;
    fibers.resize(ranks);
    for (uint32_t number = 0; number < ranks; ++number) {
        ucontext_t &context = fibers[number].context;
        getcontext(&context);
        context.uc_stack = {.ss_sp = static_cast<char *>(stacks) + number * stack_size,
                            .ss_flags = 0,
                            .ss_size = stack_size};
        context.uc_link = &scheduler;
        makecontext(&context, start_fiber, 0);
        rank(number).number = number;
        host_of_rank.push_back(number / ranks_per_host);
        wake(number);
    }

    for (; !woken.empty(); ++round) {
        const std::vector<uint32_t> due = std::exchange(woken, {});
        for (const uint32_t number : due) {
            fibers[number].woken = false;
            for (Packet &packet : std::exchange(rank(number).in_flight, {})) {
                rank(number).inbox.push_back(std::move(packet));
            }
        }
        for (const uint32_t number : due) {
            if (!fibers[number].ended) { resume(fibers[number]); }
        }
    }
    return std::ranges::all_of(fibers, &Fiber::ended);
}

} // namespace weft::simulation
