// A rule of the ABI, and the trials that check it. Each trial runs in processes of its own.
#pragma once

#include <weft/plugin/plugin.h>

#include <functional>
#include <string>
#include <vector>

namespace conform {

class Rank;

enum class Start {
    alone,         ///< One process without a launcher, even if the plugin declines to open.
    peers,         ///< For a transport: rank 0, and peers that talk only to it.
    peers_or_self, ///< The same, and in WEFT_SCOPE_PROCESS one rank that is its own peer.
    launcher,      ///< For a modex: a job of the launcher that it needs.
    one_host,      ///< For collectives: a job of weftrun.
    three_hosts,   ///< The same, on emulated hosts or on those of --hosts.
};

struct Trial {
    void (*play)(Rank &);
    Start start = Start::alone;
    int ranks = 1;
};

/// What a rule costs. --quick keeps only the light ones.
enum class Load {
    light,
    heavy,
    waiting, ///< It mostly waits, so it runs beside the others.
    lossy,   ///< The same, in a LossyNetwork. Its first trial shows that the device works there.
};

struct Rule {
    std::string id;
    std::string summary;
    std::vector<Trial> trials;
    Load load = Load::light;
};

using Rules = std::vector<Rule>;

/// Puts a plugin through ordinary use, and calls `while_open` before it closes.
using Exercise = void (*)(Rank &, const std::function<void()> &while_open);

/// What the suite knows of one kind of plugin.
struct Kind {
    Trial survey;   ///< Finds out whether the plugin opens. If not, it says why with `untested`.
    Trial reasons;  ///< Provokes refusals, for P-REASON.
    Trial ordinary; ///< Where `exercise` runs. It has no `play`.
    Exercise exercise;
    Trial repeated; ///< Where `cycle` runs.
    Exercise cycle; ///< Like `exercise`, but one process can repeat it.
    Trial threads;  ///< Takes each step of ordinary use on a new thread, for P-THREADS.
    Rules rules;
};

const Kind &transport_kind();
const Kind &modex_kind();
const Kind &coll_kind();
const Kind &kind_of(int kind);

/// The rules for every plugin, and then those of its kind.
Rules rules_for(int kind);

/// Throws if that kind has no such rule.
Rule rule_named(int kind, std::string_view id);

/// The rule without which no other of a transport's can be checked.
inline constexpr const char *link_rule = "T-CONNECT";

/// Stands in a Role for the trials that learn about the plugin before any rule is checked.
inline constexpr const char *survey_rule = "survey";

/// Loads the file, and reports its descriptor and its needs as facts.
void survey_file(Rank &rank);

} // namespace conform
