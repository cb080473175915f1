// A strict host for a device's rma/1. Whatever the rule under test, it checks every `done`.
#pragma once

#include <weft/plugin/ext/rma.h>

#include <span>

#include "transport/device.hpp"

namespace conform {

/// Memory that the device knows.
struct Region {
    weft_region *handle = nullptr;
    weft_key key{};
};

struct Operation {
    weft_rma_kind kind;
    weft_key key;
    uint64_t offset;
    std::span<char> buffer;
    weft_region *region = nullptr;
    uint64_t operand = 0;
    uint64_t compare = 0;
};

class Adapter {
public:
    /// Opens the device, or ends the trial if that lacks rma/1 or any of `flags`. All ranks do this
    /// together.
    explicit Adapter(Rank &own, uint32_t flags = 0);

    Rank &rank;
    const weft_rma_ops ops;
    Device device;
    weft_rma_info info{};
    int running = 0; ///< Operations that have started and are not done.
    int failed = 0;  ///< Only a link that `may_end` can have any.

    [[nodiscard]] bool has_atomics() const { return (info.flags & WEFT_RMA_ATOMICS) != 0; }

    Region grant(std::span<char> memory);
    void withdraw(const Region &region);

    /// Calls `register_memory`. The region lasts until `close`.
    Region enrol(std::span<char> memory, uint32_t access);

    /// All ranks bring a key, and get that of rank `from`.
    weft_key exchange(const weft_key &own, int from);

    /// Offers an operation once. Without a peer, it is on this rank's own memory.
    weft_result offer(Peer *peer, const Operation &operation);

    /// Makes progress until the device takes the operation, or fails it.
    void start(Peer *peer, const Operation &operation);
    void await_all();
    void perform(Peer *peer, const Operation &operation);

    /// Withdraws what is still granted. All ranks do this together.
    void close();

private:
    struct Ticket {
        Adapter &adapter;
        Peer *peer;
        bool running = true;
    };

    static void on_done(void *context, weft_result result);
    void accept(Region &region, weft_result result, std::string_view function);

    std::deque<Ticket> tickets_; ///< Never reused, so that a late `done` is known for what it is.
    std::vector<weft_region *> granted_;
    std::vector<weft_region *> enrolled_;
};

/// Fails unless the two are equal.
void require_bytes(Rank &rank, std::string_view expected, std::string_view seen, std::string_view what);

} // namespace conform
