// A job of many ranks in one address space. Each is a thread with a Process of its own. One runs at a
// time, and passes the turn on from inside Weft's progress.
#include <condition_variable>
#include <cstdio>
#include <list>
#include <string>
#include <thread>

#include "process/process.hpp"

namespace {

class Rank;

void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

std::mutex running;
std::condition_variable turn_passed;
std::list<Rank *> queue; ///< The first has the turn.

class Rank final : public weft::Work {
public:
    explicit Rank(int number) : thread_([this, number] { live(number); }) { queue.push_back(this); }
    void join() { thread_.join(); }

private:
    bool run() override {
        state_.engine.keep(*this);
        queue.splice(queue.end(), queue, queue.begin());
        turn_passed.notify_all();
        await_turn();
        return true;
    }

    weft::Sleep arm() override { return weft::Sleep::never; }

    void await_turn() {
        turn_passed.wait(lock_, [&] { return queue.front() == this; });
        weft::process = &state_;
    }

    void live(int number) {
        lock_.lock();
        await_turn();
        setenv("WEFT_MODEX_FILES_RANK", std::to_string(number).c_str(), 1);
        state_.engine.keep(*this);
        check(weft_init(WEFT_THREADS_SERIALIZED));
        compute();
        check(weft_finalize());
        queue.pop_front();
        turn_passed.notify_all();
        lock_.unlock();
    }

    static void compute() {
        weft_comm *world = weft_world();
        const int rank = weft_comm_rank(world);
        const int size = weft_comm_size(world);
        int left = -1;
        weft_request *send = nullptr;
        check(weft_isend(world, (rank + 1) % size, 0, &rank, sizeof rank, &send));
        check(weft_recv(world, (rank + size - 1) % size, 0, &left, sizeof left, nullptr));
        check(weft_wait(&send, nullptr));

        weft_comm *half = nullptr;
        int sum = 0;
        check(weft_comm_split(world, rank % 2, rank, &half));
        check(weft_allreduce(half, &rank, &sum, 1, weft_op_builtin(WEFT_SUM, WEFT_INT32), nullptr));
        std::printf("%d after %d sums %d\n", rank, left, sum);
    }

    weft::Process state_;
    std::unique_lock<std::mutex> lock_{running, std::defer_lock};
    std::thread thread_;
};

} // namespace

int main(int /*argc*/, char **argv) {
    setenv("WEFT_MODEX_FILES_RANKS", argv[1], 1);
    setenv("WEFT_PROGRESS_THREAD", "0", 1);
    weft::Process *const own = weft::process;

    std::list<Rank> ranks;
    {
        const std::lock_guard not_yet(running);
        for (int number = 0; number < std::atoi(argv[1]); ++number) { ranks.emplace_back(number); }
    }
    for (Rank &rank : ranks) { rank.join(); }
    weft::process = own;
    return 0;
}
