// A cluster in one process. Each rank is a fiber with a Process of its own, and time passes in rounds:
// what a rank sends in one round, its peer sees in the next.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default) // The plugins call back into the program.
namespace weft::simulation {

constexpr uint32_t ranks_per_host = 128;

struct Counts {
    int64_t memory = 0; ///< The most bytes of heap that it has held.
    int64_t links = 0, messages = 0, bytes = 0, cards = 0;
};

struct Packet {
    enum class Kind { dial, message, hang_up };

    Kind kind;
    uint32_t source;
    std::string data{};
};

struct Rank {
    uint32_t number = 0;
    Counts counts;
    int64_t heap = 0;
    std::vector<Packet> inbox, in_flight;
    std::string card;
};

/// The one that runs now.
Rank &self();
Rank &rank(uint32_t number);
const std::vector<uint32_t> &hosts();

void send(uint32_t target, Packet packet);
void wake(uint32_t target);

/// Lets other ranks run until this one is woken.
void sleep();

/// A meeting of all ranks that costs them nothing. `enter` gives what `has_passed` takes.
class Meeting {
public:
    uint64_t enter();
    [[nodiscard]] bool has_passed(uint64_t ticket) const { return passed_ > ticket; }

private:
    size_t entered_ = 0;
    uint64_t passed_ = 0;
};

/// While it lasts, memory is the simulation's and no rank's.
class Uncounted {
public:
    Uncounted();
    Uncounted(const Uncounted &) = delete;
    ~Uncounted();

private:
    Rank *payer_;
};

/// Runs `program` on each rank. False if they came to a standstill.
bool run(uint32_t ranks, void (*program)());
uint64_t rounds();

/// Who pays for the heap, or null (heap.cpp).
extern Rank *payer;

} // namespace weft::simulation
#pragma GCC visibility pop
