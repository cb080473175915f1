// Files that give each rank its place: Open MPI's rankfiles, and hostfiles that are read line by line.
#pragma once

#include "plan/placement.hpp"

namespace weft::run {

/// The place of one rank.
struct Pin {
    /// Cores by their numbers in the host, or in packages. An empty list stands for all.
    struct Cores {
        std::optional<std::vector<int>> packages{};
        std::vector<int> numbers{};
    };

    std::string host;
    std::vector<Cores> cores{}; ///< Empty: as the policy says.
    std::string origin{};       ///< File and line.
};

/// `hosts` are those that +n0 and so on stand for.
std::vector<Pin> parse_rankfile(std::string_view text, std::string_view path, const HostList &hosts);

/// One rank for each line.
std::vector<Pin> parse_sequence(std::string_view text, std::string_view path);

std::vector<Place> place_pinned(const HostList &hosts, const std::vector<Demand> &demands,
                                const Policy &policy, const std::vector<Pin> &pins);

} // namespace weft::run
