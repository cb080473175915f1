#include "job/jobs.hpp"

#include <cassert>
#include <utility>

namespace weft::run {

Job &Jobs::add(Job draft, const std::vector<Place> &places) {
    assert(draft.ranks.empty() && !places.empty());
    Job &job = jobs_[next_id_] = std::move(draft);
    job.number = next_number_++;
    job.unstarted = job.alive = places.size();
    alive_ += places.size();
    for (const Place &place : places) {
        const auto number = static_cast<int>(job.ranks.size());
        job.ranks.push_back({.job = &job, .id = next_id_++, .number = number, .place = place});
    }
    return job;
}

Rank *Jobs::find(uint32_t id) {
    auto after = jobs_.upper_bound(id);
    if (after == jobs_.begin()) { return nullptr; }
    auto &[first, job] = *--after;
    return id - first < job.ranks.size() ? &job.ranks[id - first] : nullptr;
}

Rank &Jobs::at(uint32_t id) {
    Rank *rank = find(id);
    assert(rank != nullptr);
    return *rank;
}

Rank *Jobs::spawner_of(const Job &job) {
    Rank *spawner = find(job.spawner);
    return spawner != nullptr && !spawner->ended ? spawner : nullptr;
}

void Jobs::mark_ended(Rank &rank) {
    assert(!rank.ended && rank.job->alive > 0 && alive_ >= rank.job->alive);
    rank.ended = true;
    --alive_;
    if (--rank.job->alive == 0) { any_job_ended_ = true; }
}

void Jobs::forget_ended() {
    if (!std::exchange(any_job_ended_, false)) { return; }
    std::erase_if(jobs_, [](const auto &entry) { return entry.second.alive == 0; });
}

const std::string &Jobs::host_name(const Rank &rank) const { return hosts_[rank.place.host].name; }

std::string Jobs::describe(const Rank &rank) const {
    const int job = rank.job->number;
    return fmt::format("rank {}{} ({}{})", rank.number,
                       job == 0 ? "" : fmt::format(" of spawned job {}", job), host_name(rank),
                       rank.pid == 0 ? "" : fmt::format(", pid {}", rank.pid));
}

} // namespace weft::run
