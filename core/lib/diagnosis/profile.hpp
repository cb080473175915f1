// WEFT_PROFILE: where a job's time went. Each rank keeps sums, and rank 0 gathers them at the end.
#pragma once

#include <map>

#include "coll/collectives.hpp"

namespace weft {

class Profile {
public:
    static bool is_wanted(const Settings &settings);

    /// Throws an Error if the file could not be written, so that no long run is wasted.
    explicit Profile(Collectives &collectives);

    void add_function(const char *name, uint64_t calls, uint64_t bytes, double seconds);
    void on_attached(Team &team);

    /// All ranks call it.
    void conclude();

private:
    struct Function {
        uint64_t calls = 0, bytes = 0;
        double seconds = 0;
    };

    /// The collectives of all communicators that have the same members.
    struct Gathering {
        int members;
        Clock::duration waited{};
    };

    void on_wait(Waiter &waiter, bool over);
    void charge(const Request &request, Clock::duration time);
    [[nodiscard]] std::string record() const;

    Collectives &collectives_;
    std::string path_;
    Clock::time_point began_ = Clock::now();
    Clock::duration waited_{};
    std::map<std::string, Function> functions_;
    std::map<uint64_t, Clock::duration> waited_for_; ///< By rank in the job.
    std::map<uint64_t, Gathering> gatherings_;       ///< By the members' fingerprint.
};

/// Prints the table of the ranks' records, and writes `path` unless it is empty (profile_report.cpp).
void report_profile(std::span<const std::string> records, const std::string &path);

} // namespace weft
