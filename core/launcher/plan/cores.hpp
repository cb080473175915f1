// Hands out the cores of one host.
#pragma once

#include "plan/policy.hpp"

namespace weft::run {

/// Where the policy names hwthreads, each of them counts as a core here.
class Cores {
public:
    /// Without a topology, the host is one object that has no cores to give and is never full.
    Cores(const Topology *topology, const Policy &policy);

    /// How many objects of the mapped level have a granted core.
    [[nodiscard]] size_t objects() const { return objects_.size(); }

    /// Whether the object has room for a rank, or else no other has.
    [[nodiscard]] bool is_open(size_t object) const;

    /// A rank's cores, from the object as far as it has any. Once all are taken, they are taken again.
    std::vector<int> take(size_t object);

    [[nodiscard]] bool all_taken() const { return free_ == 0; }
    [[nodiscard]] bool shared() const { return shared_; }

    /// The granted CPUs of the objects of `level` that hold these cores, ascending.
    [[nodiscard]] std::vector<int> mask(const std::vector<int> &cores, Level level) const;

private:
    [[nodiscard]] bool has_room(const std::vector<int> &object) const;
    void reuse(const std::vector<int> &cores);

    const Topology *topology_;
    int per_rank_;
    bool confined_;                          ///< The policy fixes how many ranks an object gets.
    std::vector<const Cpu *> first_threads_; ///< One for each core, in the order of handing out.
    std::vector<int> all_;
    std::vector<std::vector<int>> objects_;
    std::vector<bool> taken_;
    int free_ = 0;
    bool shared_ = false;
};

} // namespace weft::run
