#include "agent/agent.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cassert>
#include <csignal>
#include <memory>

#include "agent/descendants.hpp"
#include "agent/environment.hpp"
#include "agent/executable.hpp"
#include "agent/store_cache.hpp"
#include "io/process.hpp"
#include "io/stream.hpp"
#include "plan/survey.hpp"
#include "reach/branches.hpp"

namespace weft::run {
namespace {

using namespace std::chrono_literals;

/// For what a rank leaves running, such as a `tee`, to write its last output.
constexpr auto time_for_strays = 1s;

/// A rank that lets this much pile up on a socket is not reading it.
constexpr size_t unread_limit = size_t{16} << 20;

/// Above the descriptors that shell scripts name.
kit::Fd duplicate(int fd) { return kit::Fd(kit::check(fcntl(fd, F_DUPFD_CLOEXEC, 10), "dup")); }

/// Takes a standard descriptor for the channel, so that no library's message can land in it.
kit::Fd take_over(int standard, const kit::Fd &null) {
    kit::Fd fd = duplicate(standard);
    fcntl(fd.get(), F_SETFL, O_NONBLOCK);
    dup2(null.get(), standard);
    return fd;
}

class Agent {
public:
    Agent(const Environment &host_environment, Started started)
        : host_environment_(host_environment), started_(started) {
        to_launcher_.write(greeting);
    }

    void run() {
        while (!abandoned_ &&
               !(finishing_ && (processes_.empty() || !patience_.is_set()) && branches_.have_ended())) {
            loop_.turn();
            for (const uint32_t id : std::exchange(changed_, {})) {
                if (const Process *process = find(id); process && process->is_over()) {
                    processes_.erase(id);
                }
            }
        }
        if (abandoned_) { return signal(0, SIGKILL); }
        kill_descendants();
        for (auto &[id, process] : processes_) { process.drain(); }
        while (!abandoned_ && to_launcher_.queued() > 0) { loop_.turn(); }
    }

private:
    struct Process {
        pid_t pid = 0; ///< 0 once it is reaped.
        std::optional<Stream> in, out, err, pmi, control;
        std::shared_ptr<CachedClient> client; ///< Null unless the store is cached.

        void drain() {
            for (auto *stream : {&out, &err, &pmi, &control}) { (*stream)->drain(); }
        }
        [[nodiscard]] bool is_over() const { return pid == 0 && !out->is_open() && !err->is_open(); }
    };

    Process *find(uint32_t id) {
        const auto found = processes_.find(id);
        return found == processes_.end() ? nullptr : &found->second;
    }

    void send(Kind kind, uint32_t id, std::string payload = {}) {
        pass_up({kind, id, std::move(payload)});
    }

    void pass_up(const Message &message) {
        cache_.observe(message);
        to_launcher_.write(message.encode());
    }

    void on_message_from_below(const Message &message) {
        if (message.kind != Kind::fetch) { return pass_up(message); }
        const std::string request = message.words(1)[0];
        cache_.get(request, [this, request, host = message.host](const std::string &reply) {
            branches_.send({Kind::fetched, 0, pack({request, reply}), host});
        });
    }

    void receive(std::string_view bytes) {
        abandoned_ = bytes.empty();
        if (!heard_) {
            const size_t start = bytes.find(go_ahead);
            heard_ = start != bytes.npos;
            bytes = heard_ ? bytes.substr(start + 1) : "";
        }
        for (const Message &message : decoder_.add(bytes)) {
            cache_.observe(message);
            if (message.host != Message::next_host) { branches_.send(message); }
            if (message.host == Message::next_host || message.host == Message::all_hosts) {
                take(message);
            }
        }
    }

    /// Ranks start a few at a time, so that the signal that ends a job need not wait for thousands.
    void take(const Message &message) {
        if (message.kind == Kind::program || message.kind == Kind::start) {
            unstarted_.push_back(message);
            if (!next_starts_.is_set()) { start_later(); }
            return;
        }
        if (message.kind == Kind::signal && message.process == 0 && ends_job(signal_in(message))) {
            drop_starts();
        }
        const bool needs_all = message.kind == Kind::signal || message.kind == Kind::inspect;
        while (!unstarted_.empty() && (needs_all || message.process >= first_unstarted())) {
            start_next();
        }
        obey(message);
    }

    static int signal_in(const Message &message) {
        return static_cast<int>(number(message.words(1)[0], "a signal", 1, SIGRTMAX));
    }
    static bool ends_job(int signal) {
        return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGKILL;
    }

    [[nodiscard]] uint32_t first_unstarted() const {
        const auto start = std::ranges::find(unstarted_, Kind::start, &Message::kind);
        return start != unstarted_.end() ? start->process : UINT32_MAX;
    }

    void start_next() {
        obey(unstarted_.front());
        unstarted_.pop_front();
    }

    void start_later() {
        next_starts_.set({}, [this] {
            constexpr int few = 32;
            for (int i = 0; i < few && !unstarted_.empty(); ++i) { start_next(); }
            if (!unstarted_.empty()) { start_later(); }
        });
    }

    void drop_starts() {
        for (const Message &message : std::exchange(unstarted_, {})) {
            if (message.kind == Kind::start) {
                send(Kind::not_started, message.process, pack({"1", "the job is ending"}));
            }
        }
    }

    void obey(const Message &message) {
        Process *process = find(message.process);
        switch (message.kind) {
        case Kind::survey: send(Kind::topology, 0, pack(survey_host().encode())); break;
        case Kind::environment: launcher_environment_ = parse_environment(message.words()); break;
        case Kind::program:
            program_ = Program::decode(message.words());
            executable_.clear();
            break;
        case Kind::start: start(message.process, Start::decode(message.words())); break;
        case Kind::signal: signal(message.process, signal_in(message)); break;
        case Kind::reach:
            caches_ = true;
            branches_.grow(Branching::decode(message.words()),
                           rank_environment(host_environment_, launcher_environment_, {}),
                           launcher_environment_);
            break;
        case Kind::fetched: cache_.on_fetched(message.words(2)[0], message.words(2)[1]); break;
        case Kind::input:
            if (process && process->in) { pass_on(*process->in, message.payload); }
            break;
        case Kind::pmi:
            if (process && process->client) { process->client->on_replies(message.payload); }
            if (process) { pass_on(*process->pmi, message.payload); }
            break;
        case Kind::control:
            if (process) { pass_on(*process->control, message.payload); }
            break;
        case Kind::credit: add_credit(number(message.words(1)[0], "credit", 0, INT32_MAX)); break;
        case Kind::inspect: inspect(); break;
        case Kind::finish: finish(); break;
        default: refuse("a message that is not for an agent");
        }
    }

    static void pass_on(Stream &stream, std::string_view bytes) {
        if (bytes.empty() || stream.queued() > unread_limit) { stream.close(); }
        stream.write(bytes);
    }

    void start(uint32_t id, const Start &rank) {
        if (program_.argv.empty() || id == 0 || find(id)) { refuse("a start out of order"); }
        try {
            const Child child = start_rank(id, rank);
            send(Kind::started, id, pack({std::to_string(child.pid), format_ranges(child.cpus)}));
            if (id == 1 && !program_.replace_mpi && value_of(rank.variables, "PMI_SIZE") != "1") {
                watch_for_open_mpi(child.pid, 0ms);
            }
        } catch (const CannotStart &error) {
            send(Kind::not_started, id, pack({std::to_string(error.status), error.what()}));
        } catch (const std::system_error &error) {
            std::string why = fmt::format("cannot run {}: {}", quote(program_.argv[0]), error.what());
            if (error.code().value() == EMFILE) {
                why += "; each rank needs 4 descriptors, so raise ulimit -n";
            }
            if (error.code().value() == ENOENT) { why += "; its interpreter is missing"; }
            send(Kind::not_started, id, pack({std::to_string(CannotStart::not_runnable), why}));
        }
    }

    /// It speaks no PMI-1, and Python loads it late, so only a look at the first rank can tell.
    void watch_for_open_mpi(pid_t pid, std::chrono::milliseconds age) {
        const auto pause = age < 2s ? 10ms : 200ms;
        next_look_.set(pause, [this, pid, age = age + pause] {
            if (!ids_.contains(pid) || age > 2min) { return; }
            if (has_open_mpi(pid)) { return send(Kind::foreign, 0); }
            watch_for_open_mpi(pid, age);
        });
    }

    Child start_rank(uint32_t id, const Start &rank) {
        if (executable_.empty()) {
            environment_ = rank_environment(host_environment_, launcher_environment_, program_);
            executable_ = find_executable(program_, value_of(environment_, "PATH"));
            arguments_ = arguments_for(program_, executable_);
            if (is_bare_script(executable_)) {
                arguments_[0] = std::exchange(executable_, "/bin/sh");
                arguments_.insert(arguments_.begin(), "sh");
            }
        }
        Environment environment = rank.variables;
        environment["PMI_FD"] = std::to_string(pmi_number_.get());
        environment["WEFT_CONTROL_FD"] = std::to_string(control_number_.get());
        environment.insert(environment_.begin(), environment_.end());

        Pipe in = rank.has_input ? Pipe::to_child() : Pipe();
        Pipe out = rank.on_terminal ? Pipe::terminal() : Pipe::from_child();
        Pipe err = Pipe::from_child();
        Pipe pmi = Pipe::both_ways();
        Pipe control = Pipe::both_ways();
        Child child =
            start_process({.path = executable_,
                           .argv = arguments_,
                           .environment = assignments(environment),
                           .descriptors = {{in.theirs ? in.theirs.get() : null_.get(), STDIN_FILENO},
                                           {out.theirs.get(), STDOUT_FILENO},
                                           {err.theirs.get(), STDERR_FILENO},
                                           {pmi.theirs.get(), pmi_number_.get()},
                                           {control.theirs.get(), control_number_.get()}},
                           .directory = program_.directory,
                           .cpus = rank.cpus,
                           .must_bind = rank.must_bind,
                           .is_rank = true});

        Process &process = processes_[id];
        process.pid = child.pid;
        ids_[child.pid] = id;
        relay_output(process.out, std::move(out.ours), Kind::out, id);
        relay_output(process.err, std::move(err.ours), Kind::err, id);
        relay_pmi(process, std::move(pmi.ours), id);
        process.control.emplace(loop_, std::move(control.ours), [this, id](std::string_view bytes) {
            send(Kind::control, id, std::string(bytes));
        });
        if (in.ours) {
            process.in.emplace(loop_, std::move(in.ours));
            process.in->on_flushed([this, id] { send(Kind::input_taken, id); });
        }
        return child;
    }

    void relay_pmi(Process &process, kit::Fd fd, uint32_t id) {
        if (caches_) {
            process.client = std::make_shared<CachedClient>(
                cache_, [&process](std::string_view reply) { pass_on(*process.pmi, reply); });
        }
        process.pmi.emplace(loop_, std::move(fd), [this, &process, id](std::string_view bytes) {
            next_look_.cancel();
            if (!process.client || !process.client->take(bytes)) {
                send(Kind::pmi, id, std::string(bytes));
            }
        });
    }

    void relay_output(std::optional<Stream> &stream, kit::Fd fd, Kind kind, uint32_t id) {
        stream.emplace(loop_, std::move(fd), [this, &stream, kind, id](std::string_view bytes) {
            // A rank says that it has lost a peer before it complains, and the launcher must hear so.
            processes_.at(id).control->drain();
            send(kind, id, std::string(bytes));
            credit_ -= std::ssize(bytes);
            if (bytes.empty()) {
                changed_.push_back(id);
            } else if (credit_ <= 0) {
                stream->pause();
                paused_.insert(id);
            }
        });
    }

    void add_credit(int64_t bytes) {
        if ((credit_ += bytes) <= 0) { return; }
        for (const uint32_t id : std::exchange(paused_, {})) {
            if (Process *process = find(id)) {
                process->out->resume();
                process->err->resume();
            }
        }
    }

    void signal(uint32_t only, int64_t number) {
        for (const auto &[pid, id] : ids_) {
            if (only != 0 && id != only) { continue; }
            // A rank that has left its group gets the signal alone.
            kill(getpgid(pid) == pid ? -pid : pid, static_cast<int>(number));
        }
    }

    void inspect() {
        const auto states = group_states();
        for (const auto &[pid, id] : ids_) {
            const auto found = states.find(pid);
            send(Kind::state, id,
                 pack({std::string(found == states.end() ? "sleeping" : found->second)}));
        }
    }

    void finish() {
        finishing_ = true;
        branches_.finish();
        // A slow reader must not cost the output that a paused terminal or a `tee` still holds.
        add_credit(static_cast<int64_t>(unread_limit));
        patience_.set(time_for_strays, [] {});
    }

    void on_signal(const signalfd_siginfo &info) {
        if (info.ssi_signo == SIGCHLD) {
            reap(static_cast<pid_t>(info.ssi_pid)); // It ended first, and may be why others did.
            while (reap(-1)) {}
        } else if (info.ssi_signo == SIGUSR1 || info.ssi_signo == SIGUSR2) {
            // Whoever signals an agent so has signalled all the job's processes here.
            if (started_ == Started::in_step) {
                send(Kind::signalled, 0, pack({std::to_string(info.ssi_signo)}));
            }
        } else if (info.ssi_signo != SIGQUIT) {
            signal(0, info.ssi_signo);
        }
    }

    bool reap(pid_t which) {
        int status = 0;
        const pid_t pid = waitpid(which, &status, WNOHANG);
        if (const auto rank = ids_.extract(pid)) {
            Process &process = processes_.at(rank.mapped());
            assert(process.pid == pid);
            process.pid = 0;
            process.drain();
            send(Kind::exited, rank.mapped(), pack({std::to_string(status)}));
            changed_.push_back(rank.mapped());
        } else if (pid > 0) {
            branches_.on_exit(pid, status);
        }
        return pid > 0;
    }

    const Environment &host_environment_;
    Started started_;
    Environment launcher_environment_;
    Program program_;
    Environment environment_; ///< The program's, worked out at its first start.
    std::string executable_;  ///< Likewise.
    Words arguments_;

    EventLoop loop_;
    Signals signals_{loop_,
                     {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGQUIT},
                     [this](const auto &info) { on_signal(info); }};
    kit::Fd null_{kit::check(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null")};
    // Held so that every rank can have its sockets under the same two low numbers.
    kit::Fd pmi_number_ = duplicate(null_.get());
    kit::Fd control_number_ = duplicate(null_.get());
    Stream to_launcher_{loop_, take_over(STDOUT_FILENO, null_)};
    Stream from_launcher_{loop_, take_over(STDIN_FILENO, null_),
                          [this](std::string_view bytes) { receive(bytes); }};
    Decoder decoder_;
    bool heard_ = false; ///< The launcher has said to go ahead.

    Branches branches_{loop_, [this](const Message &message) { on_message_from_below(message); }};
    StoreCache cache_{[this](const std::string &request) { send(Kind::fetch, 0, pack({request})); }};
    bool caches_ = false;

    std::deque<Message> unstarted_;
    Timer next_starts_{loop_}, next_look_{loop_};

    std::map<uint32_t, Process> processes_;
    std::map<pid_t, uint32_t> ids_; ///< Of those not yet reaped.
    std::vector<uint32_t> changed_; ///< May be over; a stream cannot be destroyed while it delivers.
    std::set<uint32_t> paused_;
    int64_t credit_ = output_window;
    Timer patience_{loop_};
    bool finishing_ = false;
    bool abandoned_ = false;
};

} // namespace

int run_agent(const Environment &host_environment, Started started) {
    prctl(PR_SET_NAME, "weft-agent"); // So that `killall -9 weftrun` spares those who clean up.
    setsid();
    adopt_orphans();
    int status = 0;
    try {
        Agent(host_environment, started).run();
    } catch (const std::exception &error) {
        fmt::print(stderr, "weftrun agent: {}\n", error.what());
        status = 1;
    }
    kill_descendants();
    return status;
}

} // namespace weft::run
