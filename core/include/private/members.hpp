// A list of processes, as the core's groups and MPI's have it. It is not installed.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

namespace weft {

/// Kept as runs of evenly spaced ranks, so that a whole job, a row or a column takes one entry. `Name`
/// has a `job` and a `rank`, and none is in the list twice.
template <class Name> class MemberList {
public:
    static constexpr int absent = -1;

    MemberList() = default;
    MemberList(std::initializer_list<Name> names) {
        for (const Name name : names) { push_back(name); }
    }

    static MemberList whole_job(uint64_t job, int ranks) {
        MemberList list;
        list.runs_.push_back({job, 0, 1, 0, ranks});
        return list;
    }

    [[nodiscard]] int size() const { return runs_.empty() ? 0 : runs_.back().end; }
    [[nodiscard]] bool empty() const { return runs_.empty(); }

    /// Equal lists have equal runs, since each run is as long as it can be.
    bool operator==(const MemberList &other) const { return runs_ == other.runs_; }

    Name operator[](int place) const {
        assert(place >= 0 && place < size());
        return std::ranges::upper_bound(runs_, place, {}, &Run::end)->at(place);
    }

    void push_back(Name name) {
        assert(by_name_.empty());
        if (!runs_.empty() && runs_.back().job == name.job) {
            Run &last = runs_.back();
            if (last.end - last.begin == 1) {
                last.stride = static_cast<int64_t>(name.rank - last.first);
            }
            if (last.at(last.end).rank == name.rank) {
                ++last.end;
                return;
            }
        }
        runs_.push_back({name.job, name.rank, 1, size(), size() + 1});
    }

    /// Makes `find` quick for a list that follows no pattern. Nothing can be added after it.
    void index() {
        constexpr size_t few_runs = 16;
        if (runs_.size() <= few_runs || !by_name_.empty()) { return; }
        by_name_.resize(size());
        std::iota(by_name_.begin(), by_name_.end(), 0);
        std::ranges::sort(by_name_, {}, [this](int place) { return key((*this)[place]); });
    }

    /// Its place, or `absent`.
    [[nodiscard]] int find(Name name) const {
        if (!by_name_.empty()) {
            const auto found = std::ranges::lower_bound(
                by_name_, key(name), {}, [this](int place) { return key((*this)[place]); });
            return found != by_name_.end() && key((*this)[*found]) == key(name) ? *found : absent;
        }
        for (const Run &run : runs_) {
            const auto distance = static_cast<int64_t>(name.rank - run.first);
            if (run.job != name.job || run.stride == 0 || distance % run.stride != 0) { continue; }
            const int64_t steps = distance / run.stride;
            if (steps >= 0 && steps < run.end - run.begin) {
                return run.begin + static_cast<int>(steps);
            }
        }
        return absent;
    }

    struct Run {
        uint64_t job, first;
        int64_t stride;
        int begin, end; ///< Places in the list.

        [[nodiscard]] Name at(int place) const {
            return {job, first + static_cast<uint64_t>(stride) * (place - begin)};
        }
        bool operator==(const Run &) const = default;
    };

    [[nodiscard]] const std::vector<Run> &runs() const { return runs_; }

    /// Calls `visit(name)` for each in turn.
    template <class Visit> void for_each(Visit visit) const {
        for (const Run &run : runs_) {
            for (int place = run.begin; place < run.end; ++place) { visit(run.at(place)); }
        }
    }

private:
    static std::pair<uint64_t, uint64_t> key(Name name) { return {name.job, name.rank}; }

    std::vector<Run> runs_;
    std::vector<int> by_name_; ///< Places.
};

} // namespace weft
