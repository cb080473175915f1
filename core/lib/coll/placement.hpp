// Which ranks of a group share a host.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft {

/// Hosts are numbered by first appearance. The usual case, in which ranks fill them in turn, takes no
/// list.
class Placement {
public:
    Placement() = default;
    Placement(int ranks, int ranks_per_host)
        : ranks_(ranks), ranks_per_host_(ranks_per_host),
          host_count_((ranks - 1) / ranks_per_host + 1) {}

    /// From any numbers that are equal where the host is.
    explicit Placement(std::span<const uint64_t> hosts);

    [[nodiscard]] uint32_t host_count() const { return host_count_; }
    [[nodiscard]] uint32_t host_of(int rank) const {
        return ranks_per_host_ != 0 ? rank / ranks_per_host_ : list_[rank];
    }

    /// As weft_team::ranks_per_host.
    [[nodiscard]] int ranks_per_host() const { return ranks_per_host_; }

    /// The host of each rank. The list is made if there is none.
    const uint32_t *list();

    /// Those on the host of `rank`, rising.
    [[nodiscard]] std::vector<int> beside(int rank) const;
    [[nodiscard]] Placement subset(std::span<const int> ranks) const;

private:
    int ranks_ = 0;
    int ranks_per_host_ = 0;
    uint32_t host_count_ = 0;
    std::vector<uint32_t> list_;
};

/// What consecutive ranks show of whether they fill hosts in turn. It has one size for any number of
/// them.
struct HostRuns {
    uint64_t first_host = 0, last_host = 0;
    uint32_t first_length = 1, last_length = 1;
    uint32_t inner_length = 0; ///< Of each run between those two, or 0 if there is none.
    uint32_t runs = 1;
    uint32_t uneven = 0;

    /// Takes in the ranks that follow.
    void append(const HostRuns &next);

    /// The length of all runs but a shorter last one, or 0 if they differ.
    [[nodiscard]] uint32_t common_length() const;
};

} // namespace weft
