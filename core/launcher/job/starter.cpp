#include "job/starter.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <filesystem>
#include <utility>

#include "plan/dry_run.hpp"

namespace weft::run {
namespace {

/// Job ids are hashes of this, and must differ from those of any job that this one may meet.
std::string random_name() {
    uint64_t bits[2];
    kit::check(getrandom(bits, sizeof bits, 0), "getrandom");
    return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

/// As the user's shell spells it: with automounters, the resolved path may not exist on other hosts.
std::string working_directory() {
    const std::unique_ptr<char, decltype(&free)> path(get_current_dir_name(), free);
    if (!path) { refuse("cannot find the current directory: {}", strerror(errno)); }
    return path.get();
}

void limit_ranks(int64_t ranks, size_t hosts) {
    constexpr int64_t most_on_a_host = 16'384;
    if (ranks > most_on_a_host * static_cast<int64_t>(hosts)) {
        refuse("{} on {} are more than the limit of {} on each", count_of(ranks, "rank"),
               count_of(static_cast<int64_t>(hosts), "host"), most_on_a_host);
    }
}

} // namespace

void Starter::start_first_job() {
    for (const Demand &demand : request_.demands) {
        limit_ranks(demand.ranks.value_or(0), request_.hosts.size());
    }
    const std::vector<Place> places = request_.places();
    if (const std::string shortage = request_.shortage_in(places); !shortage.empty()) {
        output_.say("warning: " + shortage);
    }
    if (options_.display_map) {
        output_.write(0, STDOUT_FILENO, plan_as_table(options_, request_, places));
    }
    const std::string origin = working_directory();
    Job job;
    for (Context context : options_.contexts) {
        if (context.directory.empty()) { context.directory = options_.contexts[0].directory; }
        job.programs.push_back(make_program(context, origin));
    }
    start(std::move(job), places, {});
}

void Starter::start(Job draft, const std::vector<Place> &places, Environment preput) {
    limit_ranks(std::ssize(places), request_.hosts.size());
    const Job &job = jobs_.add(std::move(draft), places);
    register_with_pmi(job, std::move(preput));
    start_ranks(job);
}

std::string Starter::setting(const Program &program, const std::string &name) const {
    if (program.exports.contains(name)) { return program.exports.at(name); }
    return install_.setting(environment_, name);
}

Program Starter::make_program(const Context &context, const std::string &origin) const {
    Program program{.argv = context.argv,
                    .directory = origin,
                    .origin = origin,
                    .replace_mpi = options_.replace_mpi,
                    .exports = context.exports,
                    .only_exports = context.only_exports || options_.only_exports};
    if (!context.directory.empty()) {
        program.directory = std::filesystem::path(origin) / context.directory;
    }
    program.exports.insert(options_.exports.begin(), options_.exports.end());
    if (options_.replace_mpi) {
        const std::string module = install_.mpi_replacer();
        const std::string others = setting(program, "LD_AUDIT");
        if (others.find(module) == others.npos) {
            program.exports["LD_AUDIT"] = others.empty() ? module : module + ':' + others;
        }
    }
    return program;
}

int64_t Starter::universe_of(const Job &job) const {
    int64_t slots = 0;
    for (const Host &host : request_.hosts) { slots += slots_of(host, request_.policy); }
    return std::clamp<int64_t>(slots, std::ssize(job.ranks), max_ranks);
}

void Starter::register_with_pmi(const Job &job, Environment preput) {
    PmiJob facts{
        .name = "weft-" + random_name(), .hosts = {}, .host_of_rank = {}, .store = std::move(preput)};
    facts.universe = universe_of(job);

    std::map<uint32_t, int> host_numbers;
    std::vector<int> programs;
    for (const Rank &rank : job.ranks) {
        const auto [number, added] = host_numbers.try_emplace(rank.place.host, host_numbers.size());
        if (added) { facts.hosts.push_back(jobs_.host_name(rank)); }
        facts.host_of_rank.push_back(number->second);
        programs.push_back(static_cast<int>(rank.place.program));
    }
    pmi_.add_job(std::move(facts), job.ranks.front().id, programs);
}

Environment Starter::job_variables(const Job &job, size_t hosts) const {
    Environment variables = {{"PMI_SIZE", std::to_string(job.ranks.size())},
                             {"OMPI_COMM_WORLD_SIZE", std::to_string(job.ranks.size())},
                             {"OMPI_UNIVERSE_SIZE", std::to_string(universe_of(job))}};
    if (job.spawner != 0) {
        variables.emplace("PMI_SPAWNED", "1");
    } else if (lower(trim(setting(job.programs[0], "WEFT_MODEX"))) == "hier") {
        // The hier modex does not use PMI, and learns its place from its parameters.
        variables["WEFT_MODEX_HIER_SIZE"] = std::to_string(job.ranks.size());
        variables["WEFT_MODEX_HIER_KEY"] = random_name();
        if (hosts == 1) { variables["WEFT_MODEX_HIER_ROOT"] = "localhost"; }
    }
    return variables;
}

void Starter::start_ranks(const Job &job) {
    struct OnHost {
        int ranks = 0;
        int started = 0;
        std::optional<uint32_t> program; ///< The last that its agent was sent.
    };
    std::map<uint32_t, OnHost> on_hosts;
    std::vector<uint32_t> hosts;
    for (const Rank &rank : job.ranks) {
        if (on_hosts[rank.place.host].ranks++ == 0) { hosts.push_back(rank.place.host); }
    }
    agents_.start(hosts);

    const Policy &policy = request_.policy;
    const bool binding_is_asked =
        !policy.may_stay_unbound &&
        (policy.binding == Binding::object || !policy.cpu_set.empty() || !policy.rankfile.empty());
    const bool on_terminal = isatty(STDOUT_FILENO) != 0;
    const Environment shared_variables = job_variables(job, hosts.size());
    for (const Rank &rank : job.ranks) {
        const Place &at = rank.place;
        OnHost &host = on_hosts[at.host];
        if (std::exchange(host.program, at.program) != at.program) {
            agents_.send(at.host, Kind::program, 0, pack(job.programs[at.program].encode()));
        }
        const bool bind = !at.cpus.empty() && request_.hosts[at.host].topology->real;
        Start start{.cpus = bind ? at.cpus : std::vector<int>(),
                    .has_input = rank.id == Jobs::first_id && options_.has_input,
                    .on_terminal = on_terminal,
                    .variables = shared_variables,
                    .must_bind = binding_is_asked};
        // Scripts choose a GPU or a file by these, under one launcher's names or the other's.
        const auto set = [&](int value, std::initializer_list<const char *> names) {
            for (const char *name : names) { start.variables[name] = std::to_string(value); }
        };
        set(rank.number, {"PMI_RANK", "OMPI_COMM_WORLD_RANK"});
        set(host.started++,
            {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK"});
        set(host.ranks, {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"});
        if (shared_variables.contains("WEFT_MODEX_HIER_SIZE")) {
            start.variables["WEFT_MODEX_HIER_RANK"] = std::to_string(rank.number);
        }
        direct_output(rank);
        agents_.send(rank, Kind::start, pack(start.encode()));
    }
}

std::string Starter::expand(std::string_view pattern, const Rank &rank) const {
    std::string text;
    for (size_t at = 0; at < pattern.size(); ++at) {
        switch (pattern[at] == '%' && at + 1 < pattern.size() ? pattern[++at] : '%') {
        case 'r': text += std::to_string(rank.number); break;
        case 'h': text += jobs_.host_name(rank); break;
        case 'g': text += std::to_string(rank.job->number); break;
        case 'p': text += std::to_string(rank.place.host); break;
        case '%': text += pattern[at]; break;
        default: text += pattern.substr(at - 1, 2);
        }
    }
    return text;
}

void Starter::direct_to_files(const Rank &rank) {
    const OutputOptions &wanted = options_.output;
    if (wanted.merges_errors) { output_.merge_errors(rank.id); }
    if (!wanted.out_pattern.empty()) {
        output_.set_file(rank.id, STDOUT_FILENO, expand(wanted.out_pattern, rank), false);
    }
    if (!wanted.err_pattern.empty()) {
        output_.set_file(rank.id, STDERR_FILENO, expand(wanted.err_pattern, rank), false);
    }
    if (wanted.folder.empty()) { return; }
    // As Open MPI 4 names them.
    const std::string job = wanted.folder_has_jobs ? fmt::format("{}/", rank.job->number + 1) : "";
    const size_t digits = std::to_string(rank.job->ranks.size()).size();
    const std::string folder =
        fmt::format("{}/{}rank.{:0{}}/", wanted.folder, job, rank.number, digits);
    output_.set_file(rank.id, STDOUT_FILENO, folder + "stdout", !wanted.folder_only);
    output_.set_file(rank.id, STDERR_FILENO, folder + (wanted.merges_errors ? "stdout" : "stderr"),
                     !wanted.folder_only);
}

void Starter::direct_output(const Rank &rank) {
    direct_to_files(rank);
    if (!options_.output.tag_pattern.empty()) {
        output_.set_tag(rank.id, expand(options_.output.tag_pattern, rank));
    } else if (options_.tag_output) {
        const int job = rank.job->number;
        output_.set_tag(rank.id, job == 0 ? fmt::format("[{}] ", rank.number)
                                          : fmt::format("[{}.{}] ", job, rank.number));
    }
    if (rank.id == Jobs::first_id && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
        output_.set_interactive(rank.id);
    }
}

void Starter::on_started(Rank &rank, const Words &words) {
    if (rank.pid != 0) { refuse("a rank that started twice"); }
    rank.pid = static_cast<int>(number(words[0], "a pid", 1, INT32_MAX));
    assert(rank.job->unstarted > 0);
    --rank.job->unstarted;
    if (options_.report_bindings) { report_binding(rank, words[1]); }
}

void Starter::report_binding(const Rank &rank, std::string_view real_cpus) {
    const auto &topology = request_.hosts[rank.place.host].topology;
    if (!topology) { return; }
    const bool bound = !rank.place.cpus.empty();
    const std::vector<int> cpus = topology->real ? parse_ranges(real_cpus, max_cpus) : rank.place.cpus;
    output_.say(fmt::format("{} is {}: {}{}", jobs_.describe(rank),
                            bound ? "bound to CPUs " + format_ranges(cpus) : "not bound",
                            topology->draw(cpus), topology->real ? "" : " (simulated topology)"));
}

} // namespace weft::run
