#include "job/starter.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <filesystem>
#include <utility>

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

} // namespace

void Starter::start_first_job() {
    const std::vector<Place> places = place(request_.hosts, request_.demands, request_.policy);
    const std::string origin = working_directory();
    Job job;
    for (Context context : options_.contexts) {
        if (context.directory.empty()) { context.directory = options_.contexts[0].directory; }
        job.programs.push_back(make_program(context, origin));
    }
    start(std::move(job), places, {});
}

void Starter::start(Job draft, const std::vector<Place> &places, Environment preput) {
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
                    .exports = context.exports};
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

void Starter::register_with_pmi(const Job &job, Environment preput) {
    PmiJob facts{
        .name = "weft-" + random_name(), .hosts = {}, .host_of_rank = {}, .store = std::move(preput)};
    for (const Host &host : request_.hosts) { facts.universe += slots_of(host, request_.policy); }
    facts.universe = std::clamp<int64_t>(facts.universe, std::ssize(job.ranks), max_ranks);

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
    Environment variables = {{"PMI_SIZE", std::to_string(job.ranks.size())}};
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
                    .has_input = rank.id == Jobs::first_id,
                    .on_terminal = on_terminal,
                    .variables = shared_variables};
        start.variables["PMI_RANK"] = std::to_string(rank.number);
        start.variables["MPI_LOCALRANKID"] = std::to_string(host.started++);
        start.variables["MPI_LOCALNRANKS"] = std::to_string(host.ranks);
        if (shared_variables.contains("WEFT_MODEX_HIER_SIZE")) {
            start.variables["WEFT_MODEX_HIER_RANK"] = std::to_string(rank.number);
        }
        direct_output(rank);
        agents_.send(rank, Kind::start, pack(start.encode()));
    }
}

void Starter::direct_output(const Rank &rank) {
    if (options_.tag_output) {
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
