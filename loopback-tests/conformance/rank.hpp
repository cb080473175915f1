// One process of a trial, and its line to the supervisor.
#pragma once

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "options.hpp"
#include "plugins/services.hpp"

namespace conform {

/// A rank's lines are "MARK WORD RANK TEXT". The mark tells them from a launcher's own output.
inline constexpr std::string_view line_mark = "@weft-conform ";

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Scrambles numbers into one, so that every rank can work out the same "random" choice.
template <class... Numbers> uint64_t mix(Numbers... numbers) {
    uint64_t state = 0;
    for (const uint64_t number : {static_cast<uint64_t>(numbers)...}) {
        state = (state + number + 1) * 0x9e3779b97f4a7c15;
        state = (state ^ (state >> 29)) * 0xbf58476d1ce4e5b9;
        state ^= state >> 32;
    }
    return state;
}

/// Bytes that depend on `key` alone.
std::string noise(uint64_t key, size_t size);

template <class Plain> std::string to_bytes(const Plain &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

template <class Plain> Plain from_bytes(std::string_view bytes) {
    Plain value{};
    bytes.copy(reinterpret_cast<char *>(&value), sizeof value);
    return value;
}

/// Where two texts of one size first differ, in words.
std::string first_difference(std::string_view expected, std::string_view seen);

const char *result_name(weft_result result);

/// Runs `step` on a thread of its own, which has ended when this returns.
void on_a_new_thread(const std::function<void()> &step);

/// The folder of libweft.
std::string library_folder();

/// The messages between this rank and one other, which the report of a failure shows.
struct Tally {
    std::atomic<bool> linked;
    std::atomic<uint64_t> accepted;
    std::atomic<uint64_t> delivered;
};

/// For a peer to which there now is a link.
Tally &tally_of(int peer);

class Rank : public Role {
public:
    /// Takes over standard input and output, which lead to the supervisor.
    explicit Rank(const Options &given);

    const Options &options;

    /// Multiplies the patience, for waits that are long with good reason.
    double leniency = 1;

    /// The plugin is loaded on first use.
    const weft::Library &library();
    weft::Services &services();

    /// Says what should happen next. If the process crashes, or lets its patience run out before it
    /// calls this or `still_going` again, the trial fails with these words.
    void expect(std::string_view event);
    void still_going();

    /// For a wait whose end is another rank's duty.
    void stop_watching();

    [[noreturn]] void fail(std::string_view expected, std::string_view seen);

    void require(bool holds, std::string_view expected, std::string_view seen) {
        if (!holds) { fail(expected, seen); }
    }

    /// Fails unless a function of the plugin answered WEFT_OK.
    void require_ok(weft_result result, std::string_view function);

    /// Fails unless the plugin explained an answer other than WEFT_OK.
    void require_reason(weft_result result, std::string_view function);

    /// The trial is about an optional part that the plugin lacks. The rank goes on, to end in order.
    void lacks(std::string_view what) { say("absent", what); }

    /// These end the trial at once.
    [[noreturn]] void not_offered(std::string_view what);
    [[noreturn]] void untested(std::string_view why);

    /// "note" is shown in the report, and "earlier" goes to the rule's next trial.
    void fact(std::string_view name, std::string_view value);

    /// Names something that the trial had to leave out, for the report's last line.
    void omit(std::string_view what) { fact("omitted", what); }

    /// Ends this rank's part well. The process may then exit or die as it likes.
    void leave();

    /// Waits for all ranks that have not left, and returns what each brought. Only for Start::peers.
    std::vector<std::string> meet(std::string_view mine = {});

    /// The same in steps, for a rank that has work to do meanwhile.
    void arrive(std::string_view mine);
    [[nodiscard]] bool all_arrived() const;
    std::vector<std::string> depart();

private:
    friend class Suspicion;

    void say(std::string_view word, std::string_view text = {});

    /// The words, followed by the rule that is at fault if they do not come true.
    [[nodiscard]] std::string with_suspect(std::string_view expected) const;

    std::string_view suspect_;
    std::optional<weft::Library> library_;
    std::optional<weft::Services> services_;
};

/// While it lasts, a failure breaks `rule`, whichever rule's trial this is. The outermost one counts.
/// An expectation that names a rule in brackets, as the headers do, overrides it.
class Suspicion {
public:
    Suspicion(Rank &rank, std::string_view rule) : suspect_(rank.suspect_), outer_(suspect_) {
        if (outer_.empty()) { suspect_ = rule; }
    }
    Suspicion(const Suspicion &) = delete;
    Suspicion &operator=(const Suspicion &) = delete;
    ~Suspicion() { suspect_ = outer_; }

private:
    std::string_view &suspect_;
    std::string_view outer_;
};

/// Plays options.role, and exits.
[[noreturn]] void play(const Options &options);

} // namespace conform
