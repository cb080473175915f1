// Trials of atomics. Rank 0 has the words, and works on them too.
#include "rma/adapter.hpp"
#include "rma/checks.hpp"

namespace conform {
namespace {

/// Rank 0's words, whose grant begins at an odd address.
class Words {
public:
    explicit Words(Adapter &adapter) : adapter_(adapter) {
        Peer &first = adapter.device.link_up();
        peer_ = adapter.rank.rank == 0 ? nullptr : &first;
        const std::span<char> bytes(reinterpret_cast<char *>(words_.data()), sizeof words_);
        key_ = adapter.exchange(adapter.grant(bytes.subspan(skipped)).key, 0);
    }

    /// These give the old value of word `index`, from 1.
    uint64_t add(size_t index, uint64_t operand) {
        return apply(WEFT_RMA_FETCH_ADD, index, operand, 0);
    }
    uint64_t swap(size_t index, uint64_t compare, uint64_t operand) {
        return apply(WEFT_RMA_COMPARE_SWAP, index, operand, compare);
    }

    /// Only for rank 0.
    [[nodiscard]] uint64_t load(size_t index) const { return words_[index]; }

private:
    static constexpr size_t skipped = 3;

    uint64_t apply(weft_rma_kind kind, size_t index, uint64_t operand, uint64_t compare) {
        alignas(8) std::array<char, 1 + sizeof(uint64_t)> result{};
        const std::span<char> odd = std::span(result).subspan(1);
        adapter_.perform(
            peer_, {kind, key_, index * sizeof(uint64_t) - skipped, odd, nullptr, operand, compare});
        return from_bytes<uint64_t>({odd.data(), odd.size()});
    }

    Adapter &adapter_;
    Peer *peer_ = nullptr;
    std::array<uint64_t, 5> words_{};
    weft_key key_{};
};

/// Each rank has a word to itself. The values tell byte orders apart, carry into the upper half, and
/// wrap.
void check_values(Adapter &adapter, Words &words) {
    Rank &rank = adapter.rank;
    const size_t index = 2 + rank.rank;
    constexpr uint64_t last = 0x0102030405060708;
    const auto require = [&](uint64_t seen, uint64_t expected, std::string_view after) {
        rank.require(seen == expected, fmt::format("{:#x} after {}", expected, after),
                     fmt::format("{:#x}", seen));
    };
    require(words.add(index, 0xffffffff), 0, "no operation");
    require(words.add(index, 0x100000001), 0xffffffff, "a sum");
    require(words.add(index, UINT64_MAX), 0x200000000, "a sum that carries");
    require(words.swap(index, 0xffffffff, 7), 0x1ffffffff, "a sum that wraps");
    require(words.swap(index, 0x1ffffffff, last), 0x1ffffffff,
            "a compare-and-swap that found another value");
    require(words.add(index, 0), last, "a compare-and-swap that found its value");
    adapter.device.meet();
    for (int other = 0; rank.rank == 0 && other < rank.ranks; ++other) {
        require(words.load(2 + other), last, "all atomics, in the target's memory");
    }
}

/// All take tickets from one word, by both kinds in turn. Rank 0 goes on for as long as the others do.
void check_contention(Adapter &adapter, Words &words) {
    Rank &rank = adapter.rank;
    struct Tally {
        uint64_t count = 0;
        uint64_t sum = 0;
    } own;
    const auto take_tickets = [&] {
        const uint64_t ticket = words.add(1, 1);
        own = {own.count + 1, own.sum + ticket};
        if (words.swap(1, ticket + 1, ticket + 2) == ticket + 1) {
            own = {own.count + 1, own.sum + ticket + 1};
        }
    };
    for (int round = 0; round < 100; ++round) { take_tickets(); }
    rank.arrive({});
    while (rank.rank == 0 && !rank.all_arrived()) {
        take_tickets();
        sched_yield();
    }
    rank.depart();

    Tally all;
    for (const std::string &bytes : adapter.device.meet(to_bytes(own))) {
        all.count += from_bytes<Tally>(bytes).count;
        all.sum += from_bytes<Tally>(bytes).sum;
    }
    if (rank.rank != 0) { return; }
    rank.require(
        words.load(1) == all.count && all.sum == all.count * (all.count - 1) / 2,
        fmt::format("each of {} increments to find a value of its own", all.count),
        fmt::format("a count of {}, and old values that add up to {}", words.load(1), all.sum));
}

} // namespace

void check_rma_atomics(Rank &rank) {
    Adapter adapter(rank, WEFT_RMA_ATOMICS);
    Words words(adapter);
    check_values(adapter, words);
    adapter.device.meet();
    check_contention(adapter, words);
    adapter.close();
}

} // namespace conform
