// What the launcher and an agent say to each other, over the agent's standard input and output.
#pragma once

#include "text.hpp"

namespace weft::run {

/// An agent's first line. Whatever a login shell prints before it is skipped.
inline constexpr std::string_view greeting_start = "weftrun agent, protocol ";
inline constexpr std::string_view greeting = "weftrun agent, protocol 2\n";

/// Until that comes, an agent is sent only empty lines, for a login script that reads. Then this, and
/// messages.
inline constexpr char go_ahead = '!';

/// Output that an agent may send before the launcher has passed it on.
inline constexpr int64_t output_window = int64_t{256} << 10;

enum class Kind : uint8_t {
    // To an agent.
    survey,      ///< Asks for `topology`.
    environment, ///< Words: NAME=value, for every process.
    program,     ///< Words: a Program, which each later `start` runs.
    start,       ///< Words: a Start. Answered by `started` or `not_started`.
    signal,      ///< Words: its number. For the process and its group, or for all if the id is 0.
    input,       ///< Bytes for standard input, or none to close it. Answered by `input_taken`.
    credit,      ///< Words: how many more bytes of output may come.
    inspect,     ///< Asks for each process's `state`.
    finish,      ///< The job is over: send the last output, leave no process behind, and exit.
    reach,       ///< Words: a Branching. The agent starts those hosts' agents, and caches PMI's store.
    fetched,     ///< Words: the request of a `fetch`, and its reply.

    // Either way: bytes on that socket of the process. None mean that the process has closed it.
    pmi,
    control,

    // From an agent.
    topology,    ///< Words: a Topology.
    started,     ///< Words: the pid, and the CPUs that the process may really use.
    not_started, ///< Words: the exit status that a shell would give, and why.
    out,         ///< Bytes of standard output, or none at its end.
    err,         ///< The same for standard error.
    input_taken,
    fetch,     ///< Words: a PMI request to get a key, for any process.
    signalled, ///< Words: a signal that Slurm has sent to the agent's step.
    foreign,   ///< The process has loaded Open MPI.
    remark,    ///< A line from the standard error of the command that runs the host's agent.
    lost,      ///< Why the host is out of reach. It comes once, and never after `finish`.
    state,     ///< Words: "stopped", "running" or "sleeping".
    exited,    ///< Words: the status from waitpid. All that the process wrote comes before this.
};

struct Message {
    static constexpr uint32_t next_host = UINT32_MAX; ///< The one at the channel's far end.
    static constexpr uint32_t all_hosts = UINT32_MAX - 1;

    Kind kind;
    uint32_t process = 0; ///< The launcher numbers them from 1.
    std::string payload{};
    uint32_t host = next_host; ///< Whom it is for, or from.

    /// Refuses fewer than `least`.
    [[nodiscard]] Words words(size_t least = 0) const;
    [[nodiscard]] std::string encode() const;
    bool operator==(const Message &) const = default;
};

/// Words as a payload: each ends in a zero byte, so they may hold anything that exec can pass.
std::string pack(const Words &words);

class Decoder {
public:
    /// The messages that `bytes` completes. Refuses a damaged stream.
    std::vector<Message> add(std::string_view bytes);

private:
    std::string partial_;
};

/// What several ranks on a host have in common.
struct Program {
    Words argv;
    std::string directory;
    std::string origin; ///< Where it was asked for. A relative path is tried from there too.
    bool replace_mpi = false;
    Environment exports;
    bool only_exports = false;

    [[nodiscard]] Words encode() const;
    static Program decode(const Words &words);
    bool operator==(const Program &) const = default;
};

/// What is particular to one rank.
struct Start {
    std::vector<int> cpus; ///< Empty: not bound.
    bool has_input = false;
    bool on_terminal = false; ///< Whether its output ends up on one.
    Environment variables;
    bool must_bind = false; ///< Else it runs unbound where binding is denied.

    [[nodiscard]] Words encode() const;
    static Start decode(const Words &words);
    bool operator==(const Start &) const = default;
};

} // namespace weft::run
