// weft-bench: each case beside a reference that is measured in turn with it, and their ratio.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <map>
#include <vector>
#include <weft/weft.hpp>

#include "loops.hpp"

namespace weft::bench {
namespace {

constexpr size_t kibibyte = 1024;
constexpr size_t mebibyte = 1024 * kibibyte;

std::string size_name(size_t size) {
    return size >= mebibyte   ? fmt::format("{}M", size / mebibyte)
           : size >= kibibyte ? fmt::format("{}K", size / kibibyte)
                              : std::to_string(size);
}

/// A loop, and how many turns of it fill a slice of time.
struct Timed {
    std::string name;
    Loop loop = Loop::none;
    size_t size = 0;
    long count = 0;

    double measure() {
        constexpr double slice = 4000; // Microseconds: the cores' distance seldom changes within one.
        if (count == 0) {
            count = 1;
            for (int step = 0; step < 4; ++step) { fit(run(loop, size, count), slice); }
        }
        const double time = run(loop, size, count);
        fit(time, slice);
        return time;
    }

private:
    void fit(double time, double slice) {
        const bool streams = loop == Loop::stream || loop == Loop::mpi_stream;
        const double turn = time * (streams ? window : 2);
        count = std::clamp(static_cast<long>(slice / (turn + 1e-3)), 1L, count * 30);
    }
};

/// Each repetition is one slice of the case and one of its reference, which take turns to go first.
void add_timed(const Timed &timed, const Timed &beside, size_t bytes = 0) {
    auto repetition = [subject = timed, reference = beside, bytes,
                       flip = false](benchmark::State &state) mutable {
        const bool has_reference = reference.loop != Loop::none;
        while (state.KeepRunning()) {
            flip = !flip;
            double other = has_reference && flip ? reference.measure() : 0;
            const double time = subject.measure();
            if (has_reference && !flip) { other = reference.measure(); }

            state.SetIterationTime(time / 1e6);
            state.SetLabel("us " + reference.name);
            state.counters["value"] = time;
            if (bytes > 0) { state.counters["GB/s"] = static_cast<double>(bytes) / time / 1000; }
            if (has_reference) {
                state.counters.insert({{"reference", other}, {"ratio", time / other}});
            }
        }
    };
    // The library keeps a constant copy of what it is given.
    const auto shared = std::make_shared<decltype(repetition)>(std::move(repetition));
    benchmark::RegisterBenchmark(timed.name.c_str(),
                                 [shared](benchmark::State &state) { (*shared)(state); })
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond)
        ->Iterations(1);
}

void add_gauge(const char *name, Loop loop, size_t size, const char *unit) {
    benchmark::RegisterBenchmark(name,
                                 [=](benchmark::State &state) {
                                     while (state.KeepRunning()) {
                                         state.counters["value"] = run(loop, size, 1);
                                     }
                                     state.SetLabel(fmt::format("{} ", unit));
                                 })
        ->Iterations(1)
        ->Repetitions(1);
}

Timed sized(const char *name, Loop loop, size_t size) {
    return {fmt::format("{}/{}", name, size_name(size)), loop, size};
}

Timed floor_for(const Pair &pair, size_t size) {
    if (!pair.one_host) { return {}; }
    if (pair.transport == "tcp") { return {"bare socket", Loop::socket, size}; }
    return size < 16 * kibibyte ? Timed{"cache line", Loop::line} : Timed{"memcpy", Loop::copy, size};
}

void add_cases(const Pair &pair) {
    const Timed latency = sized("latency", Loop::latency, 8);
    const Timed stream = sized("stream", Loop::stream, 8);
    add_timed(latency, floor_for(pair, 8));
    for (size_t size = 64; size <= 16 * mebibyte; size *= 2) {
        add_timed(sized("latency", Loop::latency, size), floor_for(pair, size), size);
    }
    add_timed(stream, latency);
    add_timed(sized("stream", Loop::stream, kibibyte), sized("latency", Loop::latency, kibibyte),
              kibibyte);
    add_timed(sized("mpi/latency", Loop::mpi_latency, 8), latency);
    add_timed(sized("mpi/stream", Loop::mpi_stream, 8), stream);

    add_timed({"barrier", Loop::barrier}, latency);
    for (const size_t size : {size_t{8}, 32 * kibibyte, mebibyte}) {
        add_timed(sized("allreduce", Loop::allreduce, size), sized("latency", Loop::latency, size));
        add_timed(sized("bcast", Loop::bcast, size), sized("latency", Loop::latency, size));
    }
    add_timed(sized("alltoall", Loop::alltoall, kibibyte), sized("latency", Loop::latency, kibibyte));

    add_timed({"match/posted/100000", Loop::match_posted, 100'000},
              {"10000", Loop::match_posted, 10'000});
    add_timed({"match/unexpected/100000", Loop::match_unexpected, 100'000},
              {"10000", Loop::match_unexpected, 10'000});
    add_gauge("blocked", Loop::blocked, 2000, "%CPU");
    add_gauge("computing", Loop::computing, 2000, "%CPU");
    add_gauge("overlap/send/16M", Loop::overlap_send, 16 * mebibyte, "%");
    add_gauge("overlap/allreduce/16M", Loop::overlap_allreduce, 16 * mebibyte, "%");
    add_gauge("shared-memory", Loop::shared_memory, mebibyte, "MiB");
}

/// One line for each case, with the medians of its repetitions.
class Table : public benchmark::BenchmarkReporter {
public:
    explicit Table(std::string transport) : transport_(std::move(transport)) {}

    bool ReportContext(const Context & /*context*/) override {
        fmt::print("Weft {} on {} ranks; ranks 0 and 1 talk over {}\n", weft_version(), world().size(),
                   transport_);
        print_row("CASE", "MEDIAN", "", "SPREAD", "GB/s", "BESIDE", "MEDIAN", "RATIO");
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override {
        if (runs.empty() || runs[0].run_type != Run::RT_Iteration) { return; }
        std::map<std::string, std::vector<double>> series;
        for (const Run &run : runs) {
            for (const auto &[name, counter] : run.counters) { series[name].push_back(counter); }
        }
        for (auto &[name, values] : series) { std::sort(values.begin(), values.end()); }
        const auto median = [&](const char *name, int digits) {
            const std::vector<double> &values = series[name];
            return values.empty() ? "" : fmt::format("{:.{}f}", values[values.size() / 2], digits);
        };

        const std::vector<double> &values = series["value"];
        const size_t quarter = values.size() / 4;
        const double spread =
            (values[values.size() - 1 - quarter] - values[quarter]) / values[values.size() / 2];
        const std::string &label = runs[0].report_label;
        const size_t space = label.find(' ');
        print_row(runs[0].run_name.function_name, median("value", 3), label.substr(0, space),
                  values.size() > 1 ? fmt::format("{:.0f}%", 100 * spread) : "", median("GB/s", 2),
                  label.substr(space + 1), median("reference", 3), median("ratio", 2));
    }

private:
    static void print_row(const auto &...cells) {
        std::string row = fmt::format("{:<24} {:>10} {:<4} {:>6} {:>6}  {:<12} {:>9} {:>6}", cells...);
        fmt::print("{}\n", row.erase(row.find_last_not_of(' ') + 1));
        std::fflush(stdout);
    }

    std::string transport_;
};

void print_help() {
    fmt::print(R"(usage: weftrun -n RANKS weft-bench [OPTION...]

Measures latency, message rate, bandwidth, collectives, matching, idle cost and overlap. Each timed
case takes turns with a reference, such as the machine's floor. The table gives medians and their ratio.

  --benchmark_filter=REGEX     Only the cases that match; -REGEX leaves them out
  --benchmark_list_tests       Name the cases and stop
  --benchmark_repetitions=N    Turns of each case (default 15)
  --benchmark_out=FILE         Also write every repetition, as JSON

Settings choose the transport, as in: WEFT_TRANSPORT=tcp weftrun -n 2 weft-bench
)");
}

int lead(const Pair &pair) {
    add_cases(pair);
    Table table(pair.transport);
    benchmark::AddCustomContext("transport", pair.transport);
    benchmark::AddCustomContext("ranks", std::to_string(world().size()));
    const size_t matched = benchmark::RunSpecifiedBenchmarks(&table);
    benchmark::Shutdown();
    dismiss();
    return matched > 0 ? 0 : 2;
}

} // namespace
} // namespace weft::bench

int main(int argc, char **argv) try {
    using namespace weft::bench;
    std::string default_repetitions = "--benchmark_repetitions=15";
    std::vector<char *> arguments(argv, argv + argc);
    arguments.insert(arguments.begin() + 1, default_repetitions.data());
    ++argc;
    benchmark::Initialize(&argc, arguments.data(), print_help);
    if (benchmark::ReportUnrecognizedArguments(argc, arguments.data())) { return 2; }

    // This joins the job for both interfaces, so that one run can compare them.
    MPI_Init(nullptr, nullptr);
    int status = 0;
    if (weft::world().size() < 2) {
        fmt::print(stderr, "weft-bench: needs two ranks or more; run: weftrun -n 2 weft-bench\n");
        status = 2;
    } else if (const Pair pair = meet(); weft::world().rank() == 0) {
        status = lead(pair);
    } else {
        follow();
    }
    MPI_Finalize();
    return status;
} catch (const weft::Error &error) { weft_abort(1, error.what()); }
