// Where calls wait for their messages when there are too many to poll on every turn.
#pragma once

#include "progress/engine.hpp"

namespace weft {

/// A call leaves when one of its messages completes. It may wait for something else too, or have
/// failed, so all get a turn now and then.
class Parking final : public Work {
public:
    explicit Parking(Engine &engine) : engine_(engine) {}

    void add(Work &call) {
        if (calls_.empty()) { next_round_ = Clock::now() + interval_; }
        call.parked = true;
        calls_.push_back(call);
        engine_.keep(*this);
    }

    void release_all() {
        while (!calls_.empty()) { engine_.hasten(calls_.front()); }
    }

    bool run() override {
        if (Clock::now() >= next_round_) {
            // Not as news, which would keep the process from sleeping.
            int64_t count = 0;
            for (; !calls_.empty(); ++count) {
                Work &call = calls_.pop_front();
                call.parked = false;
                engine_.keep(call);
            }
            interval_ = std::max(shortest_interval, count * time_for_each);
        }
        if (!calls_.empty()) { engine_.keep(*this); }
        return false;
    }

    Sleep arm() override { return Sleep::lightly; }

private:
    // The rounds take a fixed share of the time, however many calls there are.
    static constexpr Clock::duration shortest_interval = std::chrono::milliseconds(20);
    static constexpr Clock::duration time_for_each = std::chrono::microseconds(50);

    Engine &engine_;
    List<Work> calls_;
    Clock::duration interval_ = shortest_interval;
    Clock::time_point next_round_;
};

} // namespace weft
