// This process among the others: its card, its devices, and the peers that it knows.
#pragma once

#include <memory>
#include <set>
#include <vector>
#include <weft/kit/shared_memory.hpp>

#include "base/machine.hpp"
#include "peers/control.hpp"
#include "peers/directory.hpp"
#include "peers/modex.hpp"

namespace weft {

struct Network {
    Engine &engine;
    Control &control;
    const Settings &settings;
    Catalog &catalog;
    Modex &modex;

    Card card;
    Census census;
    std::vector<uint32_t> neighbours; ///< The ranks that may be on this host.
    Device::Upcalls upcalls{};
    std::vector<std::unique_ptr<Device>> devices;
    ReplayLog::Spares spare_blocks;
    std::set<uint64_t>
        silent_hosts;      ///< One of their processes was given up, and none has answered since.
    uint64_t sessions = 0; ///< That it has begun.
    Directory directory{*this};
    bool leaving = false;        ///< It has said goodbye.
    bool keeps_going = false;    ///< The launcher lets the job outlive a rank.
    bool warned_of_fall = false; ///< To a slower transport.

    Network(Engine &own_engine, Control &launcher, const Settings &chosen, Catalog &plugins,
            Modex &exchange);

    /// Opens the devices, publishes the card, and waits until all ranks have.
    void join();

    /// Has the devices listen to the network, as they must before the job meets another.
    void expose();

    /// Waits for the job's other ranks to leave, and says why if they do not all come.
    std::optional<Error> last_fence();
    void close();

    /// Counts a process towards this machine's crowding.
    void count(weft_name name, uint64_t machine, std::string_view cpus);

    /// Progresses the modex's fence or spawn to its end, or until `give_up` holds.
    void await_modex(const char *activity, const std::function<bool()> &give_up = {});

    /// Has each session's links examined when that is due.
    void review_paths();
    void review_paths_by(Clock::time_point time);

    /// Prints the line unless a rank on this host has printed one about that other host.
    void print_once_for(uint64_t host, std::string_view line);

    [[nodiscard]] bool keeps_session_with(const Card &peer) const {
        return card.resumes && peer.resumes && peer.host != card.host;
    }

    [[nodiscard]] bool is_foreign(weft_name name) const { return name.job != card.name.job; }

    /// "rank 3 on node2", with its job if that is another.
    [[nodiscard]] std::string describe(weft_name name, std::string_view host = {}) const;
    [[nodiscard]] std::string describe_self() const { return describe(card.name, card.host_name); }

    /// Call it after a std::bad_alloc: it frees enough memory to report that in good order.
    void spend_reserve() { reserve_.reset(); }

private:
    void open_devices(uint32_t scopes);
    void sample_neighbours();
    void await_survivors();

    kit::Mapping reserve_;
    Clock::time_point next_review_ = Failover::never;
    std::map<uint64_t, kit::Fd> printed_; ///< By host.
};

} // namespace weft
