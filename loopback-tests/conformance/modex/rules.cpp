// The rules of modex.h. The ranks are a launcher's, and have only the plugin to talk through.
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "rank.hpp"
#include "rule.hpp"

namespace conform {
namespace {

/// A strict host for a modex.
class Modex {
public:
    explicit Modex(Rank &rank) : rank_(rank), ops_(rank.library().ops<weft_modex_ops>()) {
        info.size = sizeof info;
        rank.expect("`open` to return without waiting for other ranks");
        opened = ops_.open(&rank.services(), &handle_, &info);
    }
    Modex(const Modex &) = delete;
    Modex &operator=(const Modex &) = delete;

    ~Modex() {
        rank_.expect("`close` to return");
        if (opened == WEFT_OK) { ops_.close(handle_); }
    }

    /// Takes the place in the job that the plugin reports.
    void join() {
        rank_.require_ok(opened, "open");
        rank_.require(info.rank < info.ranks, "a rank below the job's size [M-RANKS]",
                      fmt::format("{} of {}", info.rank, info.ranks));
        rank_.rank = static_cast<int>(info.rank);
        rank_.ranks = static_cast<int>(info.ranks);
    }

    void put(std::string key, std::string value) {
        rank_.expect("`put` to return");
        rank_.require_ok(ops_.put(handle_, key.c_str(), {value.data(), value.size()}), "put");
        std::fill(key.begin(), key.end(), 'x');
        std::fill(value.begin(), value.end(), 'x');
    }

    void fence(bool sleeping = false) {
        rank_.expect(sleeping ? "a fence to end, with `fd` readable whenever there is work"
                              : "a fence to end when all ranks have entered it");
        weft_result result = ops_.fence(handle_);
        for (; result == WEFT_BUSY; result = ops_.progress(handle_)) {
            pollfd readable{info.fd, POLLIN, 0};
            poll(&readable, 1, sleeping ? -1 : 1);
        }
        rank_.require_ok(result, "fence");
    }

    std::optional<std::string> get(int owner, const std::string &key) {
        rank_.expect(fmt::format("`get` of rank {}'s {:?} to return promptly", owner, key));
        weft_bytes value{};
        const weft_result result = ops_.get(handle_, static_cast<uint32_t>(owner), key.c_str(), &value);
        if (result == WEFT_DECLINED) { return std::nullopt; }
        rank_.require_ok(result, "get");
        return value.size == 0 ? "" : std::string(static_cast<const char *>(value.data), value.size);
    }

    std::string must_get(int owner, const std::string &key) {
        const auto value = get(owner, key);
        rank_.require(value.has_value(),
                      fmt::format("rank {}'s value for {:?} after a fence", owner, key),
                      "WEFT_DECLINED");
        return *value;
    }

    /// Checks every rank's value for a key.
    void compare(const std::string &key, const std::function<std::string(int owner)> &value_of) {
        for (int owner = 0; owner < rank_.ranks; ++owner) {
            const std::string wanted = value_of(owner);
            const std::string seen = must_get(owner, key);
            if (seen == wanted) { continue; }
            const std::string expected =
                fmt::format("the {} bytes that rank {} put for {:?}", wanted.size(), owner, key);
            for (int other = 0; other < rank_.ranks; ++other) {
                rank_.require(seen != value_of(other), expected, fmt::format("rank {}'s value", other));
            }
            rank_.fail(expected, seen.size() == wanted.size() ? first_difference(wanted, seen)
                                                              : fmt::format("{} bytes", seen.size()));
        }
    }

    std::vector<std::string> gather(const std::string &key, const std::string &mine) {
        put(key, mine);
        fence();
        std::vector<std::string> values(rank_.ranks);
        for (int owner = 0; owner < rank_.ranks; ++owner) { values[owner] = must_get(owner, key); }
        return values;
    }

    weft_job_info info{};
    std::array<char, 64> beyond{}; ///< Where a plugin that ignores `size` would write.
    weft_result opened;

private:
    Rank &rank_;
    weft_modex_ops ops_;
    weft_modex *handle_ = nullptr;
};

/// Runs `body` in a job, and fences at the end as libweft does.
template <void (*body)(Rank &, Modex &)> void in_job(Rank &rank) {
    Modex modex(rank);
    modex.join();
    body(rank, modex);
    modex.fence();
}

/// Publishes a value under each key, and then checks those of all ranks.
void round_trip(Rank &rank, Modex &modex, const std::vector<std::string> &keys,
                const std::function<std::string(size_t key, int owner)> &value_of) {
    for (size_t key = 0; key < keys.size(); ++key) { modex.put(keys[key], value_of(key, rank.rank)); }
    modex.fence();
    for (size_t key = 0; key < keys.size(); ++key) {
        modex.compare(keys[key], [&](int owner) { return value_of(key, owner); });
    }
}

std::string boot_id() {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
}

void check_ranks(Rank &rank, Modex &modex) {
    // The supervisor counts the ranks that finish.
    rank.require(modex.beyond == decltype(modex.beyond){}, "nothing written past `size`",
                 "bytes beyond the struct");
}

void check_job(Rank &rank, Modex &modex) {
    rank.require(modex.info.name != nullptr && *modex.info.name != '\0', "a name for the job", "none");
    const std::string name = modex.info.name;
    rank.require(name != rank.earlier, "two jobs to have different names", name + " twice");
    rank.fact("earlier", name);
    for (const std::string &other : modex.gather("name", name)) {
        rank.require(other == name, "one name on all ranks", fmt::format("{} and {}", name, other));
    }
}

void check_hosts(Rank &rank, Modex &modex) {
    const uint32_t *hosts = modex.info.hosts;
    const auto places =
        modex.gather("place", boot_id() + std::filesystem::read_symlink("/proc/self/ns/net").string());
    for (int other = 0; hosts != nullptr && other < rank.ranks; ++other) {
        const bool together = places[other] == places[rank.rank];
        rank.require((hosts[other] == hosts[rank.rank]) == together,
                     fmt::format("{} number for rank {}, which is on {} host",
                                 together ? "the same" : "another", other,
                                 together ? "this" : "another"),
                     fmt::format("{} and {}", hosts[rank.rank], hosts[other]));
    }
    if (hosts == nullptr) { rank.lacks("a map of hosts"); }
}

void check_distinct(Rank &rank, Modex &modex) {
    // Keys that run together with a rank or a part's number if they are joined carelessly.
    round_trip(
        rank, modex,
        {"card", "card1", "card-1", "card-1-0", "1-card", "1", std::string(WEFT_MAX_MODEX_KEY, 'k')},
        [](size_t key, int owner) { return fmt::format("value{}of{}", key, owner); });
}

void check_binary(Rank &rank, Modex &modex) {
    std::string every(256, '\0');
    for (size_t i = 0; i < every.size(); ++i) { every[i] = static_cast<char>(i); }
    const std::vector<std::string> values{"", {'\0'}, {'a', '\0'}, " a=b;c \n", "%s%n\\", every};
    round_trip(rank, modex, {"a", "b", "c", "d", "e", "f"},
               [&](size_t key, int owner) { return values[(key + owner) % values.size()]; });
}

void check_large(Rank &rank, Modex &modex) {
    const std::vector<size_t> sizes{
        255, 256, 511, 512, 767, 768, 1023, 1024, 1025, 4096, WEFT_MAX_MODEX_VALUE};
    std::vector<std::string> keys;
    keys.reserve(sizes.size());
    for (const size_t size : sizes) {
        keys.push_back(fmt::format("{:k>{}}", size, WEFT_MAX_MODEX_KEY));
    }
    round_trip(rank, modex, keys, [&](size_t key, int owner) {
        return noise(mix(rank.options.seed, key, owner), sizes[key] - static_cast<size_t>(owner % 3));
    });
}

void check_absent(Rank &rank, Modex &modex) {
    modex.put("everyone", "here");
    if (rank.rank == 0) { modex.put("first", "here"); }
    modex.fence();
    for (int owner = 0; owner < rank.ranks; ++owner) {
        for (const std::string key : {"nobody", "every", "first"}) {
            if (key == "first" && owner == 0) { continue; }
            const auto value = modex.get(owner, key);
            rank.require(!value,
                         fmt::format("WEFT_DECLINED for {:?}, which rank {} never put", key, owner),
                         fmt::format("{:?}", value.value_or("")));
        }
    }
    modex.compare("everyone", [](int) { return "here"; });
}

void check_fence(Rank &rank, Modex &modex) {
    for (const int late : {0, rank.ranks - 1}) {
        if (rank.rank == late) { usleep(150'000); }
        const std::string key = fmt::format("late{}", late);
        modex.put(key, "here");
        const auto entered = Clock::now();
        modex.fence();
        const auto over = Clock::now();
        modex.must_get(late, key);

        // A `get` that waits could hide an early end. Ranks under one kernel share a clock.
        const std::string last = modex.gather(key + "-at", to_bytes(entered) + boot_id())[late];
        rank.require(!last.ends_with(boot_id()) || from_bytes<Clock::time_point>(last) <= over,
                     fmt::format("the fence to last until rank {} has entered it", late),
                     "an earlier end");
        if (rank.ranks == 1) { break; }
    }
}

void check_repeat(Rank &rank, Modex &modex) {
    const auto value = [](int round) {
        return [=](int owner) { return fmt::format("{}of{}", round, owner); };
    };
    for (int round = 0; round < 20; ++round) {
        const std::string key = fmt::format("round{}", round);
        usleep(mix(rank.options.seed, round, rank.rank) % 3000);
        modex.put(key, value(round)(rank.rank));
        for (int fences = 0; fences <= round % 3; ++fences) { modex.fence(); }
        modex.compare(key, value(round));
        modex.compare("round0", value(0));
    }
}

void check_modex_wake(Rank &rank, Modex &modex) {
    if (modex.info.fd == -1) { return rank.lacks("a descriptor to sleep on"); }
    for (int round = 0; round < 2 * rank.ranks && round < 16; ++round) {
        if (rank.rank == round % rank.ranks) { usleep(20'000); }
        modex.put(fmt::format("round{}", round), "here");
        modex.fence(true);
    }
}

void survey_modex(Rank &rank) {
    rank.fact("started", "");
    Modex modex(rank);
    if (modex.opened != WEFT_OK) { rank.untested(rank.services().take_reason()); }
    modex.join();
}

/// Without its launcher, most plugins decline.
void check_modex_reasons(Rank &rank) {
    const Modex modex(rank);
    rank.require_reason(modex.opened, "open");
}

void exercise_modex(Rank &rank, const std::function<void()> &while_open) {
    std::optional<Suspicion> ordinary_use(std::in_place, rank, "M-RANKS");
    Modex modex(rank);
    modex.join();
    ordinary_use.emplace(rank, "M-FENCE");
    modex.gather("card", "value");
    ordinary_use.reset();
    while_open();
    ordinary_use.emplace(rank, "M-REPEAT");
    modex.fence();
}

/// A launcher lets a process join only once, so it is left out.
void reopen_modex(Rank &rank, const std::function<void()> & /*while_open*/) { const Modex modex(rank); }

void check_modex_threads(Rank &rank) {
    const auto value_of = [](int owner) { return fmt::format("value{}", owner); };
    std::optional<Modex> modex;
    on_a_new_thread([&] { modex.emplace(rank).join(); });
    on_a_new_thread([&] { modex->put("card", value_of(rank.rank)); });
    on_a_new_thread([&] { modex->fence(); });
    on_a_new_thread([&] { modex->compare("card", value_of); });
    on_a_new_thread([&] { modex->fence(); });
    on_a_new_thread([&] { modex.reset(); });
}

} // namespace

const Kind &modex_kind() {
    const auto job = [](void (*play)(Rank &)) { return Trial{play, Start::launcher}; };
    static const Kind kind{
        .survey = job(survey_modex),
        .reasons = {check_modex_reasons},
        .ordinary = job(nullptr),
        .exercise = exercise_modex,
        .repeated = {nullptr},
        .cycle = reopen_modex,
        .threads = job(check_modex_threads),
        .rules = {
            {"M-RANKS", "each rank occurs once", {job(in_job<check_ranks>)}},
            {"M-JOB",
             "the job's name is shared, and its own",
             {job(in_job<check_job>), job(in_job<check_job>)}},
            {"M-HOSTS", "the map of hosts is true", {job(in_job<check_hosts>)}},
            {"M-DISTINCT", "each rank of a host has its own values", {job(in_job<check_distinct>)}},
            {"M-BINARY", "values may be empty or hold any byte", {job(in_job<check_binary>)}},
            {"M-LARGE", "values may be as large as the limit", {job(in_job<check_large>)}},
            {"M-ABSENT", "an absent key is declined", {job(in_job<check_absent>)}},
            {"M-FENCE", "a fence waits for every rank", {job(in_job<check_fence>)}},
            {"M-REPEAT", "fences can be repeated", {job(in_job<check_repeat>)}},
            {"M-WAKE", "work wakes a sleeping host", {job(in_job<check_modex_wake>)}},
        }};
    return kind;
}

} // namespace conform
