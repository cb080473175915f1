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
    std::optional<Ranking> ranking{};
    Binding binding = Binding::automatic;
    Level bind_to = Level::core;
    bool oversubscribe = false;
    bool hosts_given = true; ///< False on a workstation: no list of hosts and no scheduler.

    void set_mapping(std::string_view text);
    void set_per_node(int ranks);
    void set_ranking(std::string_view text);
    void set_binding(std::string_view text);

    [[nodiscard]] Ranking effective_ranking() const;

    /// Whether how many ranks a host gets depends on more than slots.
    [[nodiscard]] bool counts_objects() const {
        return object != Level::node && (span || per_object > 0);
    }
};

} // namespace weft::run
