// Lists of hosts and their slots, from hostfiles and from the command line.
#pragma once

#include <memory>
#include <unordered_map>

#include "plan/node_list.hpp"
#include "plan/topology.hpp"

namespace weft::run {

struct Host {
    std::string name;
    std::string user{};
    std::optional<int> slots{}; ///< None: one for each core.
    std::optional<int> max_slots{};
    std::shared_ptr<const Topology> topology{}; ///< Null until it is known.
    int component = -1;                         ///< Of a heterogeneous Slurm job.
};

/// Hosts in order of first appearance. Names compare without letter case.
class HostList {
public:
    /// A repeat adds its slots, and then a mention without a count is one slot.
    void add(const Host &host);
    [[nodiscard]] std::optional<size_t> find(std::string_view name) const;

    [[nodiscard]] bool empty() const { return hosts_.empty(); }
    [[nodiscard]] size_t size() const { return hosts_.size(); }
    Host &operator[](size_t index) { return hosts_[index]; }
    const Host &operator[](size_t index) const { return hosts_[index]; }
    [[nodiscard]] auto begin() const { return hosts_.begin(); }
    [[nodiscard]] auto end() const { return hosts_.end(); }

private:
    std::vector<Host> hosts_;
    std::unordered_map<std::string, size_t> index_;
};

/// What a name without a count stands for.
enum class BareName { one_slot, all_cores };

/// `[user@]host[:slots]`, with the name as it is written.
Host parse_host(std::string_view word);

/// "a,b:2,n[1-4]".
HostList parse_host_list(std::string_view list, BareName bare);

/// `path` is only for messages.
HostList parse_hostfile(std::string_view text, std::string_view path, BareName bare);

/// The hosts of `wanted`, with no more slots than `granted` gives them. `whole` names `granted`.
HostList select_hosts(const HostList &granted, const HostList &wanted, std::string_view whole);

} // namespace weft::run
