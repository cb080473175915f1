// Merges the ranks' records into one document, and shows it. docs/profile.md has its format.
#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "diagnosis/profile.hpp"
#include "profile_page.hpp"

namespace weft {
namespace {

using Json = nlohmann::json;

struct Sum {
    uint64_t count = 0, bytes = 0;
    double seconds = 0;
};

struct Rank {
    std::string host, program;
    double seconds = 0, inside = 0, others_waited = 0;
    std::vector<std::array<uint64_t, 3>> sent{};
    std::map<uint64_t, double> waited_for{};
};

class Summary {
public:
    std::vector<Rank> ranks;
    std::map<std::string, Sum> functions;
    std::map<std::pair<bool, std::string>, Sum>
        plugins; ///< By whether it is one of collectives, and name.

    explicit Summary(std::span<const std::string> records) : ranks(records.size()) {
        for (size_t rank = 0; rank < records.size(); ++rank) { read(rank, Reader(records[rank])); }
        for (const auto &[key, waits] : gatherings_) { blame_last(waits); }
        for (const Rank &rank : ranks) {
            for (const auto &[other, seconds] : rank.waited_for) {
                ranks[other].others_waited += seconds;
            }
        }
    }

private:
    struct Waits {
        uint64_t members = 0;
        std::vector<std::pair<double, uint64_t>> by_rank;
    };

    void read(uint64_t number, Reader in) {
        Rank &rank = ranks[number];
        rank.host = in.text();
        rank.program = in.text();
        rank.seconds = in.raw<double>();
        const auto waited = in.raw<double>();
        for (uint64_t left = in.number(); left > 0; --left) {
            Sum &sum = functions[std::string(in.text())];
            sum.count += in.number();
            sum.bytes += in.number();
            const auto seconds = in.raw<double>();
            sum.seconds += seconds;
            rank.inside += seconds;
        }
        if (rank.inside == 0) { rank.inside = waited; } // Only MPI's functions are timed.
        for (uint64_t left = in.number(); left > 0; --left) {
            const std::string name(in.text());
            Sum &sum = plugins[{in.number() != 0, name}];
            sum.count += in.number();
            sum.bytes += in.number();
        }
        for (uint64_t left = in.number(); left > 0; --left) {
            rank.sent.push_back({in.number(ranks.size() - 1), in.number(), in.number()});
        }
        for (uint64_t left = in.number(); left > 0; --left) {
            const uint64_t other = in.number(ranks.size() - 1);
            rank.waited_for[other] = in.raw<double>();
        }
        for (uint64_t left = in.number(); left > 0; --left) {
            Waits &waits = gatherings_[in.raw<uint64_t>()];
            waits.members = in.number();
            waits.by_rank.emplace_back(in.raw<double>(), number);
        }
    }

    /// In collectives, the member that waited least came last, and the others waited that much longer
    /// for it.
    void blame_last(const Waits &waits) {
        if (waits.by_rank.size() != waits.members) { return; }
        const auto [least, last] = std::ranges::min(waits.by_rank);
        for (const auto &[seconds, rank] : waits.by_rank) {
            if (seconds > least) { ranks[rank].waited_for[last] += seconds - least; }
        }
    }

    std::map<uint64_t, Waits> gatherings_;
};

std::string in_units(uint64_t bytes) {
    auto value = static_cast<double>(bytes);
    for (const char *unit : {"B", "kB", "MB", "GB"}) {
        if (value < 999.5) { return fmt::format("{:.3g} {}", value, unit); }
        value /= 1000;
    }
    return fmt::format("{:.1f} TB", value);
}

std::string rank_lines(const std::vector<Rank> &ranks) {
    constexpr size_t most = 16;
    const auto share = [&](size_t rank) { return 100 * ranks[rank].inside / ranks[rank].seconds; };
    std::vector<size_t> shown(ranks.size());
    std::iota(shown.begin(), shown.end(), 0);
    std::string text = "\n\n    rank  in MPI  others waited for it  host";
    if (shown.size() > most) {
        std::ranges::sort(shown, {}, share);
        text = fmt::format("; the median rank is in MPI for {:.1f}%\n\n  The ranks most waited for, "
                           "and those most in MPI:{}",
                           share(shown[shown.size() / 2]), text.substr(1));
        const auto busiest = shown.end() - most / 2;
        std::ranges::sort(shown.begin(), busiest, std::greater(),
                          [&](size_t rank) { return ranks[rank].others_waited; });
        shown.erase(shown.begin() + most / 2, busiest);
    }
    for (const size_t rank : shown) {
        text += fmt::format("\n{:8} {:6.1f}% {:19.3f} s  {}", rank, share(rank),
                            ranks[rank].others_waited, ranks[rank].host);
    }
    return text;
}

std::string as_table(const Summary &summary) {
    constexpr size_t most_functions = 8;
    std::string text = fmt::format("profile of {} rank{}, {:.3f} s", summary.ranks.size(),
                                   summary.ranks.size() > 1 ? "s" : "", summary.ranks[0].seconds);
    text += rank_lines(summary.ranks);

    std::vector<std::pair<std::string, Sum>> functions(summary.functions.begin(),
                                                       summary.functions.end());
    std::ranges::sort(functions, std::greater(),
                      [](const auto &entry) { return entry.second.seconds; });
    functions.resize(std::min(functions.size(), most_functions));
    if (!functions.empty()) {
        text += fmt::format("\n\n  {:26}{:>12}{:>12}{:>10}{:>10}", "all ranks' calls of", "seconds",
                            "count", "each", "in all");
    }
    for (const auto &[name, sum] : functions) {
        text += fmt::format("\n  {:26}{:12.3f}{:12}", name, sum.seconds, sum.count);
        if (sum.bytes > 0) {
            text += fmt::format("{:>10}{:>10}", in_units(sum.bytes / std::max<uint64_t>(sum.count, 1)),
                                in_units(sum.bytes));
        }
    }

    text += "\n";
    for (const auto &[plugin, sum] : summary.plugins) {
        const auto &[is_collective, name] = plugin;
        if (sum.count == 0) { continue; }
        text += fmt::format("\n  {} {}: {} {}, {}", is_collective ? "collectives" : "transport", name,
                            sum.count, is_collective ? "calls" : "messages", in_units(sum.bytes));
    }
    return text;
}

std::string as_json(const Summary &summary) {
    Json document = {{"version", 1}, {"functions", Json::array()}, {"plugins", Json::array()}};
    for (const Rank &rank : summary.ranks) {
        document["ranks"].push_back({{"host", rank.host},
                                     {"program", rank.program},
                                     {"seconds", rank.seconds},
                                     {"seconds_in_mpi", rank.inside},
                                     {"sent", rank.sent},
                                     {"waited_for", rank.waited_for}});
    }
    for (const auto &[name, sum] : summary.functions) {
        document["functions"].push_back(
            {{"name", name}, {"calls", sum.count}, {"bytes", sum.bytes}, {"seconds", sum.seconds}});
    }
    for (const auto &[plugin, sum] : summary.plugins) {
        document["plugins"].push_back({{"kind", plugin.first ? "coll" : "transport"},
                                       {"name", plugin.second},
                                       {"count", sum.count},
                                       {"bytes", sum.bytes}});
    }
    return document.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string as_page(std::string_view json) {
    std::string data;
    for (const char c : json) {
        c == '<' ? data += "\\u003c" : data += c;
    } // So that no name ends the script.
    std::string page(profile_page);
    constexpr std::string_view mark = "THE-PROFILE";
    return page.replace(page.find(mark), mark.size(), data);
}

} // namespace

void report_profile(std::span<const std::string> records, const std::string &path) {
    const Summary summary(records);
    print_line(as_table(summary));
    if (path.empty()) { return; }
    const std::string json = as_json(summary);
    std::ofstream file(path);
    file << (lower_case(path).ends_with(".json") ? json : as_page(json)) << '\n';
    file.close();
    if (!file) { throw Error(WEFT_ERR_RESOURCE, "cannot write {}: {}", path, strerror(errno)); }
}

} // namespace weft
