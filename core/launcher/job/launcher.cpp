#include "job/launcher.hpp"

#include <sys/random.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/site_file.hpp"

namespace weft::run {
namespace {

/// Output that may wait for a slow reader before the ranks are made to wait too.
constexpr size_t output_backlog = size_t{1} << 20;

std::vector<int> signals_to_handle() {
    std::vector<int> numbers = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    struct sigaction hangup{};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) { numbers.push_back(SIGHUP); } // Else we are under nohup.
    return numbers;
}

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

Launcher::Launcher(const Options &options, Request request, const Environment &environment,
                   Install install)
    : options_(options), request_(std::move(request)), environment_(environment),
      install_(std::move(install)),
      signals_(loop_, signals_to_handle(),
               [this](const auto &info) { on_signal(static_cast<int>(info.ssi_signo)); }),
      input_(loop_, [this](std::string bytes) {
          if (const Rank *first = find(first_rank)) { send(*first, Kind::input, std::move(bytes)); }
      }) {}

int Launcher::run() {
    for (const uint32_t host : request_.hosts_to_survey()) {
        // Under Slurm, the agent's step may have other CPUs than we have.
        if (request_.hosts[host].topology && request_.scheduler != Scheduler::slurm) { continue; }
        link_to(host).send(Kind::survey);
        unsurveyed_.insert(host);
    }
    if (options_.timeout_seconds > 0) {
        timeout_.set(std::chrono::seconds(options_.timeout_seconds), [this] {
            timed_out_ = true;
            inquire(fmt::format("the job has run for its {} s", options_.timeout_seconds));
        });
    }
    while (!unsurveyed_.empty() && !ending_) { loop_.turn(); }
    if (!ending_) { start_first_job(); }
    while (alive_ > 0) {
        loop_.turn();
        after_turn();
    }
    return conclude();
}

Link &Launcher::link_to(uint32_t index) {
    if (const auto found = links_.find(index); found != links_.end()) { return found->second; }
    const Host &host = request_.hosts[index];
    Link::Handlers handlers{
        .message = [this, index](const Message &message) { on_message(index, message); },
        .remark = [this, &host](
                      const std::string &line) { output_.say(fmt::format("{}: {}", host.name, line)); },
        .lost = [this, index](const std::string &why) { on_host_lost(index, why); }};
    const Words command =
        agent_command(host, request_.scheduler, options_.launch_agent, install_.self());
    Link &link = links_
                     .try_emplace(index, loop_, command, environment_, options_.launch_seconds,
                                  std::move(handlers))
                     .first->second;
    if (!command.empty()) { link.send(Kind::environment, 0, pack(assignments(environment_))); }
    return link;
}

void Launcher::start_first_job() {
    try {
        const std::vector<Place> places = place(request_.hosts, request_.demands, request_.policy);
        Job job;
        const std::string origin = working_directory();
        for (Context context : options_.contexts) {
            if (context.directory.empty()) { context.directory = options_.contexts[0].directory; }
            job.programs.push_back(make_program(context, origin));
        }
        start_job(std::move(job), places, {});
    } catch (const Refusal &refusal) { return end_job({1, refusal.what()}, SIGTERM); }

    if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
        output_.set_interactive(first_rank);
    }
    input_.request();
}

std::string Launcher::setting(const Program &program, const std::string &name) const {
    if (program.exports.contains(name)) { return program.exports.at(name); }
    return install_.setting(environment_, name);
}

Program Launcher::make_program(const Context &context, const std::string &origin) const {
    Program program{context.argv, origin, origin, options_.replace_mpi, context.exports};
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

void Launcher::start_job(Job draft, const std::vector<Place> &places, Environment preput) {
    const uint32_t first = next_id_;
    Job &job = jobs_[first] = std::move(draft);
    job.number = next_job_++;
    job.unstarted = job.alive = places.size();
    alive_ += places.size();

    PmiJob facts{
        .name = "weft-" + random_name(), .hosts = {}, .host_of_rank = {}, .store = std::move(preput)};
    for (const Host &host : request_.hosts) { facts.universe += slots_of(host, request_.policy); }
    facts.universe = std::clamp<int64_t>(facts.universe, std::ssize(places), max_ranks);
    std::map<uint32_t, int> host_numbers;
    std::vector<int> programs;
    for (const Place &at : places) {
        job.ranks.push_back({&job, next_id_++, static_cast<int>(job.ranks.size()), at});
        const auto [number, added] = host_numbers.try_emplace(at.host, host_numbers.size());
        if (added) { facts.hosts.push_back(request_.hosts[at.host].name); }
        facts.host_of_rank.push_back(number->second);
        programs.push_back(static_cast<int>(at.program));
    }
    pmi_.add_job(std::move(facts), first, programs);
    start_ranks(job);
}

void Launcher::start_ranks(const Job &job) {
    struct OnHost {
        int ranks = 0;
        int started = 0;
        std::optional<uint32_t> program;
    };
    std::map<uint32_t, OnHost> hosts;
    for (const Rank &rank : job.ranks) { ++hosts[rank.place.host].ranks; }

    const bool on_terminal = isatty(STDOUT_FILENO) != 0;
    Environment job_variables = {{"PMI_SIZE", std::to_string(job.ranks.size())}};
    if (job.spawner != 0) { job_variables["PMI_SPAWNED"] = "1"; }
    // The hier modex does not use PMI, and learns its place from its parameters.
    const bool hier = job.spawner == 0 && lower(trim(setting(job.programs[0], "WEFT_MODEX"))) == "hier";
    if (hier) {
        job_variables["WEFT_MODEX_HIER_SIZE"] = std::to_string(job.ranks.size());
        job_variables["WEFT_MODEX_HIER_KEY"] = random_name();
        if (hosts.size() == 1) { job_variables["WEFT_MODEX_HIER_ROOT"] = "localhost"; }
    }

    for (const Rank &rank : job.ranks) {
        const Place &at = rank.place;
        OnHost &host = hosts[at.host];
        Link &link = link_to(at.host);
        if (std::exchange(host.program, at.program) != at.program) {
            link.send(Kind::program, 0, pack(job.programs[at.program].encode()));
        }
        if (options_.tag_output) {
            output_.set_tag(rank.id, job.number == 0
                                         ? fmt::format("[{}] ", rank.number)
                                         : fmt::format("[{}.{}] ", job.number, rank.number));
        }
        const bool bind = !at.cpus.empty() && request_.hosts[at.host].topology->real;
        Start start{.cpus = bind ? at.cpus : std::vector<int>(),
                    .has_input = rank.id == first_rank,
                    .on_terminal = on_terminal,
                    .variables = job_variables};
        start.variables["PMI_RANK"] = std::to_string(rank.number);
        start.variables["MPI_LOCALRANKID"] = std::to_string(host.started++);
        start.variables["MPI_LOCALNRANKS"] = std::to_string(host.ranks);
        if (hier) { start.variables["WEFT_MODEX_HIER_RANK"] = std::to_string(rank.number); }
        link.send(Kind::start, rank.id, pack(start.encode()));
    }
}

void Launcher::on_message(uint32_t host, const Message &message) {
    if (message.kind == Kind::topology) {
        request_.hosts[host].topology = std::make_shared<Topology>(Topology::decode(message.words()));
        unsurveyed_.erase(host);
        return;
    }
    if (message.kind == Kind::out || message.kind == Kind::err) {
        output_.write(message.process, message.kind == Kind::out ? STDOUT_FILENO : STDERR_FILENO,
                      message.payload);
        owed_credit_.insert(host);
        return;
    }
    // What a rank left running may still use its sockets.
    Rank *rank = find(message.process);
    if (rank == nullptr || rank->ended) { return; }
    const auto status = [&] {
        return static_cast<int>(number(message.words(1)[0], "a status", 0, UINT16_MAX));
    };
    switch (message.kind) {
    case Kind::pmi:
    case Kind::control: return on_socket(*rank, message);
    case Kind::started: return on_started(*rank, message.words(2));
    case Kind::not_started: return on_not_started(*rank, status(), message.words(2)[1]);
    case Kind::exited: return on_exited(*rank, status());
    case Kind::input_taken: return input_.request();
    case Kind::state: return hear_state(*rank, message.words(1)[0]);
    default: refuse("a message that is not for the launcher");
    }
}

void Launcher::on_started(Rank &rank, const Words &words) {
    rank.pid = static_cast<int>(number(words[0], "a pid", 1, INT32_MAX));
    Job &job = *rank.job;
    if (--job.unstarted == 0 && job.spawner != 0 && !job.abandoned) {
        pmi_.spawn_result(job.spawner, "");
    }

    const auto &topology = request_.hosts[rank.place.host].topology;
    if (!options_.report_bindings || !topology) { return; }
    const bool bound = !rank.place.cpus.empty();
    const std::vector<int> cpus = topology->real ? parse_ranges(words[1], max_cpus) : rank.place.cpus;
    output_.say(fmt::format("{} is {}: {}{}", describe(rank),
                            bound ? "bound to CPUs " + format_ranges(cpus) : "not bound",
                            topology->draw(cpus), topology->real ? "" : " (simulated topology)"));
}

void Launcher::on_socket(Rank &rank, const Message &message) {
    if (message.payload.empty() && !rank.finalized && rank.hangup == 0) { rank.hangup = ++hangups_; }
    const bool pmi = message.kind == Kind::pmi;
    try {
        if (pmi) { return pmi_.receive(rank.id, message.payload); }
        for (const std::string &line : rank.control.add(message.payload)) { on_control(rank, line); }
    } catch (const Refusal &refusal) {
        send(rank, message.kind, {});
        fail(rank, 1, fmt::format("sent {} on {}", refusal.what(), pmi ? "PMI_FD" : "WEFT_CONTROL_FD"));
        send(rank, Kind::signal, pack({std::to_string(SIGKILL)}));
    }
}

void Launcher::on_control(Rank &rank, const std::string &line) {
    const std::string word = line.substr(0, line.find(' '));
    if (word == "hello" || word == "finalized") {
        rank.in_weft = word == "hello";
        rank.finalized = !rank.in_weft;
        pmi_.allow_spaces(rank.id, rank.in_weft);
    } else if (word == "joined") {
        rank.joined = true;
    } else if (word == "spawn-abandoned") {
        on_spawn_abandoned(rank, std::string_view(line).substr(line.find('=') + 1));
    } else if (word == "wait" || word == "unmatched" || word == "dialling" || word == "end") {
        hear(rank, line);
    }
}

/// Work that must not happen under the feet of a handler.
void Launcher::after_turn() {
    if (std::exchange(any_job_over_, false)) {
        std::erase_if(jobs_, [](const auto &job) { return job.second.alive == 0; });
    }
    if (!spawns_.empty()) { serve_spawns(); }
    if (inquiry_) { close_inquiry_if_complete(); }
    if (output_.queued() < output_backlog) {
        for (const uint32_t host : std::exchange(owed_credit_, {})) { links_.at(host).renew_credit(); }
    }
    if (output_.error() == EPIPE) {
        end_job({128 + SIGPIPE, ""}, SIGTERM);
    } else if (output_.error() != 0) {
        end_job({1, fmt::format("cannot write the job's output: {}", strerror(output_.error()))},
                SIGTERM);
    }
}

void Launcher::send(const Rank &rank, Kind kind, std::string payload) {
    links_.at(rank.place.host).send(kind, rank.id, std::move(payload));
}

Launcher::Rank *Launcher::find(uint32_t id) {
    auto after = jobs_.upper_bound(id);
    if (after == jobs_.begin()) { return nullptr; }
    auto &[first, job] = *--after;
    return id - first < job.ranks.size() ? &job.ranks[id - first] : nullptr;
}

std::string Launcher::describe(const Rank &rank) const {
    return fmt::format("rank {}{} ({}{})", rank.number,
                       rank.job->number == 0 ? "" : fmt::format(" of spawned job {}", rank.job->number),
                       request_.hosts[rank.place.host].name,
                       rank.pid == 0 ? "" : fmt::format(", pid {}", rank.pid));
}

void Launcher::pmi_reply(uint32_t client, std::string lines) {
    // While the job ends, a failed barrier would only make every rank print an error of its own.
    if (ending_ && lines.starts_with("cmd=barrier_out rc=-1")) { return; }
    send(*find(client), Kind::pmi, std::move(lines));
}

void Launcher::pmi_session(uint32_t client, bool open) {
    Rank &rank = *find(client);
    rank.in_pmi = open;
    rank.finalized = !open;
}

void Launcher::pmi_warning(uint32_t client, const std::string &text) {
    output_.say(fmt::format("warning: {} {}", describe(*find(client)), text));
}

} // namespace weft::run
