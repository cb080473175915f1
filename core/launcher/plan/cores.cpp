#include "plan/cores.hpp"

#include <algorithm>
#include <numeric>

namespace weft::run {
namespace {

std::vector<const Cpu *> order_of_handing_out(const Topology &topology, const Policy &policy) {
    const bool map_threads = policy.object == Level::hwthread;
    const bool bind_threads = policy.binding == Binding::object && policy.bind_to == Level::hwthread;
    struct Thread {
        const Cpu *cpu;
        int sibling; // Among the granted threads of its core.
    };
    std::vector<Thread> threads;
    Thread last{nullptr, 0};
    for (const Cpu &cpu : topology.cpus) {
        if (!cpu.granted) { continue; }
        const bool same_core = last.cpu != nullptr && last.cpu->in(Level::core) == cpu.in(Level::core);
        last = {&cpu, same_core && !map_threads ? last.sibling + 1 : 0};
        if (last.sibling == 0 || bind_threads) { threads.push_back(last); }
    }
    std::stable_sort(threads.begin(), threads.end(), [](const Thread &a, const Thread &b) {
        return std::pair(a.sibling, -a.cpu->speed) < std::pair(b.sibling, -b.cpu->speed);
    });
    std::vector<const Cpu *> order(threads.size());
    std::transform(threads.begin(), threads.end(), order.begin(),
                   [](const Thread &t) { return t.cpu; });
    return order;
}

} // namespace

Cores::Cores(const Topology *topology, const Policy &policy)
    : topology_(topology), per_rank_(policy.cores_per_rank.value_or(1)),
      confined_(policy.per_object > 0) {
    if (topology != nullptr) { first_threads_ = order_of_handing_out(*topology, policy); }
    free_ = static_cast<int>(first_threads_.size());
    taken_.resize(free_);
    all_.resize(free_);
    std::iota(all_.begin(), all_.end(), 0);

    std::map<int, size_t> positions;
    for (const int core : all_) {
        const auto [at, added] =
            positions.try_emplace(first_threads_[core]->in(policy.object), objects());
        if (added) { objects_.emplace_back(); }
        objects_[at->second].push_back(core);
    }
    if (objects_.empty()) { objects_.emplace_back(); }
}

bool Cores::has_room(const std::vector<int> &object) const {
    const auto free =
        std::count_if(object.begin(), object.end(), [&](int core) { return !taken_[core]; });
    return free >= std::min<ptrdiff_t>(per_rank_, std::ssize(object));
}

bool Cores::is_open(size_t object) const {
    return has_room(objects_[object]) ||
           std::none_of(objects_.begin(), objects_.end(),
                        [&](const auto &other) { return has_room(other); });
}

void Cores::reuse(const std::vector<int> &cores) {
    shared_ = true;
    for (const int core : cores) {
        free_ += taken_[core] ? 1 : 0;
        taken_[core] = false;
    }
}

std::vector<int> Cores::take(size_t object) {
    if (free_ < per_rank_) { reuse(all_); }
    if (confined_ && !has_room(objects_[object])) { reuse(objects_[object]); }

    std::vector<int> cores;
    for (const std::vector<int> *candidates : {&objects_[object], &all_}) {
        for (const int core : *candidates) {
            if (std::ssize(cores) == per_rank_) { return cores; }
            if (taken_[core]) { continue; }
            taken_[core] = true;
            --free_;
            cores.push_back(core);
        }
    }
    return cores;
}

std::vector<int> Cores::mask(const std::vector<int> &cores, Level level) const {
    if (topology_ == nullptr) { return {}; }
    std::vector<int> cpus;
    for (const Cpu &cpu : topology_->cpus) {
        const auto beside = [&](int core) { return first_threads_[core]->in(level) == cpu.in(level); };
        if (cpu.granted && std::any_of(cores.begin(), cores.end(), beside)) { cpus.push_back(cpu.id); }
    }
    std::sort(cpus.begin(), cpus.end());
    return cpus;
}

} // namespace weft::run
