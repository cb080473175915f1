// What placement knows of a host's processors: plain data, so that it travels and is easy to make up.
#pragma once

#include <array>

#include "text.hpp"

namespace weft::run {

/// Kinds of object that ranks are mapped and bound to, from small to large.
enum class Level { hwthread, core, l1cache, l2cache, l3cache, numa, package, node };

inline constexpr std::array<std::string_view, 8> level_names = {
    "hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "package", "node"};
inline constexpr int max_cpus = 65536;

inline std::string_view name_of(Level level) { return level_names.at(static_cast<size_t>(level)); }

/// A hardware thread.
struct Cpu {
    int id = 0;                                    ///< The kernel's number for it.
    bool granted = true;                           ///< Inside our cpuset and affinity mask.
    int speed = 0;                                 ///< Higher on a faster kind of core.
    std::array<int, level_names.size()> objects{}; ///< Which object of each level holds it, or -1.

    int &in(Level level) { return objects.at(static_cast<size_t>(level)); }
    [[nodiscard]] int in(Level level) const { return objects.at(static_cast<size_t>(level)); }
    bool operator==(const Cpu &) const = default;
};

struct Topology {
    std::vector<Cpu> cpus; ///< Those of one core, and of one package, are next to each other.
    bool real = false;     ///< Not simulated, so ranks can be bound.

    /// Those with a granted thread.
    [[nodiscard]] int cores() const { return static_cast<int>(objects(Level::core).size()); }

    /// Hardware threads or cores, whichever ranks are given.
    [[nodiscard]] int units(bool threads) const {
        return static_cast<int>(objects(threads ? Level::hwthread : Level::core).size());
    }

    /// The granted CPUs of each object of a level that has any, in the order by which users number
    /// them.
    [[nodiscard]] std::vector<std::vector<const Cpu *>> objects(Level level) const;

    /// "[B/././.][./././.]": brackets for a package, a character for each thread, B if in `mask`.
    [[nodiscard]] std::string draw(const std::vector<int> &mask) const;

    [[nodiscard]] Words encode() const;
    static Topology decode(const Words &words);
    bool operator==(const Topology &) const = default;
};

} // namespace weft::run
