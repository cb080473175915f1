// Hands out the cores of one host.
#pragma once

#include "plan/policy.hpp"

namespace weft::run {

/// When mapping by hwthread, each thread counts as a core here.
class Cores {
public:
    /// One thread of each core that a rank has taken.
    using Taken = std::vector<const Cpu *>;

    /// Without a topology, the host is one object that has no cores to give and is never full.
    Cores(const Topology *topology, const Policy &policy);

    /// How many objects of the mapped level have a granted core.
    [[nodiscard]] size_t objects() const { return objects_.size(); }

    /// Whether the object has room for a rank, or else no other has.
    [[nodiscard]] bool is_open(size_t object) const;

    /// A rank's cores, from the object as far as it has any. Once all are taken, they are taken again.
    Taken take(size_t object);

    [[nodiscard]] bool all_taken() const { return free_ == 0; }
    [[nodiscard]] bool shared() const { return shared_; }

    /// The granted CPUs of the objects of `level` that hold these threads, ascending.
    [[nodiscard]] std::vector<int> mask(const Taken &threads, Level level) const;

private:
    struct Core {
        std::vector<const Cpu *> threads{}; ///< Those that are granted.
        size_t uses = 0;
        bool taken = false;
    };
    using Group = std::vector<size_t>; ///< Indexes `cores_`.

    [[nodiscard]] bool has_room(const Group &object) const;
    void reuse(const Group &group);

    const Topology *topology_;
    size_t per_rank_;
    bool confined_;           ///< The policy fixes how many ranks an object gets.
    std::vector<Core> cores_; ///< Fast ones first.
    Group all_;
    std::vector<Group> objects_;
    size_t free_ = 0;
    bool shared_ = false;
};

} // namespace weft::run
