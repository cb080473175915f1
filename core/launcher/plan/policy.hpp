// How ranks are to be placed: the meaning of --map-by, --rank-by and --bind-to.
#pragma once

#include "plan/topology.hpp"

namespace weft::run {

enum class Ranking { slot, node, fill, span };
enum class Binding { automatic, none, object };

/// Mapping by slot is mapping by the object `node`; mapping by node is the same with `span`.
struct Policy {
    Level object = Level::node;
    bool span = false;  ///< Go round the objects of all hosts, not of one host at a time.
    int per_object = 0; ///< The N of ppr:N:OBJECT, or 0.
    std::optional<int> cores_per_rank{};
    bool cores_asked = false; ///< `cores_per_rank` is the user's, and not the scheduler's.
    int threads = 1;          ///< That each rank is expected to run.
    bool use_threads = false; ///< Each hardware thread counts as a core.
    std::vector<int> cpu_set{};
    int per_node = 0; ///< Once concluded, only beside a mapping by objects.
    int default_per_node = 0;
    bool sequential = false;
    std::string rankfile{};
    bool no_local = false;
    std::optional<Ranking> ranking{};
    Binding binding = Binding::automatic;
    Level bind_to = Level::core;
    bool may_stay_unbound = false; ///< Where the binding that was asked for is denied.
    bool overload_allowed = false;
    bool oversubscribe = false;
    bool wraps =
        false; ///< As under Hydra: when all slots are used, they are used again in the same order.
    bool hosts_given = true; ///< False on a workstation: no list of hosts and no scheduler.

    void set_mapping(std::string_view text);
    void set_ranking(std::string_view text);
    void set_binding(std::string_view text);

    /// After all options, since -N may come before or after --map-by.
    void conclude();

    [[nodiscard]] Ranking effective_ranking() const;

    /// Whether how many ranks a host gets depends on more than slots.
    [[nodiscard]] bool counts_objects() const {
        return object != Level::node && (span || per_object > 0);
    }

private:
    void set_mapping_modifier(std::string_view modifier);
};

} // namespace weft::run
