#include "plan/cores.hpp"

#include <algorithm>

namespace weft::run {

Cores::Cores(const Topology *topology, const Policy &policy)
    : topology_(topology), per_rank_(policy.cores_per_rank.value_or(1)),
      confined_(policy.per_object > 0) {
    if (topology == nullptr) {
        objects_.emplace_back();
        return;
    }
    const Level unit = policy.use_threads ? Level::hwthread : std::min(policy.object, Level::core);
    for (const Cpu &cpu : topology->cpus) {
        if (!cpu.granted) { continue; }
        if (cores_.empty() || cores_.back().threads[0]->in(unit) != cpu.in(unit)) {
            cores_.emplace_back();
        }
        cores_.back().threads.push_back(&cpu);
    }
    std::sort(cores_.begin(), cores_.end(), [](const Core &a, const Core &b) {
        return std::pair(-a.threads[0]->speed, a.threads[0]) <
               std::pair(-b.threads[0]->speed, b.threads[0]);
    });
    free_ = cores_.size();

    std::map<int, size_t> positions;
    for (size_t i = 0; i < cores_.size(); ++i) {
        const auto [at, added] =
            positions.try_emplace(cores_[i].threads[0]->in(policy.object), objects());
        if (added) { objects_.emplace_back(); }
        objects_[at->second].push_back(i);
        all_.push_back(i);
    }
}

bool Cores::has_room(const Group &object) const {
    const size_t free =
        std::count_if(object.begin(), object.end(), [&](size_t i) { return !cores_[i].taken; });
    return free >= std::min(per_rank_, object.size());
}

bool Cores::is_open(size_t object) const {
    return has_room(objects_[object]) ||
           std::none_of(objects_.begin(), objects_.end(),
                        [&](const Group &other) { return has_room(other); });
}

void Cores::reuse(const Group &group) {
    shared_ = true;
    for (const size_t i : group) {
        free_ += cores_[i].taken ? 1 : 0;
        cores_[i].taken = false;
    }
}

Cores::Taken Cores::take(size_t object) {
    if (free_ < per_rank_) { reuse(all_); }
    if (confined_ && !has_room(objects_[object])) { reuse(objects_[object]); }

    Taken threads;
    for (const Group *candidates : {&objects_[object], &all_}) {
        for (const size_t i : *candidates) {
            if (threads.size() == per_rank_) { return threads; }
            Core &core = cores_[i];
            if (core.taken) { continue; }
            core.taken = true;
            --free_;
            threads.push_back(core.threads[core.uses++ % core.threads.size()]);
        }
    }
    return threads;
}

std::vector<int> Cores::mask(const Taken &threads, Level level) const {
    if (topology_ == nullptr) { return {}; }
    std::vector<int> cpus;
    for (const Cpu &cpu : topology_->cpus) {
        const auto beside = [&](const Cpu *thread) { return thread->in(level) == cpu.in(level); };
        if (cpu.granted && std::any_of(threads.begin(), threads.end(), beside)) {
            cpus.push_back(cpu.id);
        }
    }
    std::sort(cpus.begin(), cpus.end());
    return cpus;
}

} // namespace weft::run
