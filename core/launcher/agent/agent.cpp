#include "agent/agent.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cassert>
#include <csignal>
#include <memory>

#include "agent/descendants.hpp"
#include "agent/environment.hpp"
#include "agent/executable.hpp"
#include "io/process.hpp"
#include "io/stream.hpp"
#include "plan/survey.hpp"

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
    explicit Agent(const Environment &host_environment) : host_environment_(host_environment) {
        to_launcher_.write(greeting);
    }

    void run() {
        while (!abandoned_ && !(finishing_ && (processes_.empty() || !patience_.is_set()))) {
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
        to_launcher_.write(Message{kind, id, std::move(payload)}.encode());
    }

    void receive(std::string_view bytes) {
        abandoned_ = bytes.empty();
        for (const Message &message : decoder_.add(bytes)) { obey(message); }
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
        case Kind::signal:
            signal(message.process, number(message.words(1)[0], "a signal", 1, SIGRTMAX));
            break;
        case Kind::input:
            if (process && process->in) { pass_on(*process->in, message.payload); }
            break;
        case Kind::pmi:
        case Kind::control:
            if (process) {
                pass_on(message.kind == Kind::pmi ? *process->pmi : *process->control, message.payload);
            }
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

    Child start_rank(uint32_t id, const Start &rank) {
        if (executable_.empty()) {
            environment_ = rank_environment(host_environment_, launcher_environment_, program_);
            executable_ = find_executable(program_, value_of(environment_, "PATH"));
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
                           .argv = arguments_for(program_, executable_),
                           .environment = assignments(environment),
                           .descriptors = {{in.theirs ? in.theirs.get() : null_.get(), STDIN_FILENO},
                                           {out.theirs.get(), STDOUT_FILENO},
                                           {err.theirs.get(), STDERR_FILENO},
                                           {pmi.theirs.get(), pmi_number_.get()},
                                           {control.theirs.get(), control_number_.get()}},
                           .directory = program_.directory,
                           .cpus = rank.cpus,
                           .is_rank = true});

        Process &process = processes_[id];
        process.pid = child.pid;
        ids_[child.pid] = id;
        relay_output(process.out, std::move(out.ours), Kind::out, id);
        relay_output(process.err, std::move(err.ours), Kind::err, id);
        relay(process.pmi, std::move(pmi.ours), Kind::pmi, id);
        relay(process.control, std::move(control.ours), Kind::control, id);
        if (in.ours) {
            process.in.emplace(loop_, std::move(in.ours));
            process.in->on_flushed([this, id] { send(Kind::input_taken, id); });
        }
        return child;
    }

    void relay(std::optional<Stream> &stream, kit::Fd fd, Kind kind, uint32_t id) {
        stream.emplace(loop_, std::move(fd), [this, kind, id](std::string_view bytes) {
            send(kind, id, std::string(bytes));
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
        // A slow reader must not cost the output that a paused terminal or a `tee` still holds.
        add_credit(static_cast<int64_t>(unread_limit));
        patience_.set(time_for_strays, [] {});
    }

    void on_signal(const signalfd_siginfo &info) {
        if (info.ssi_signo == SIGCHLD) {
            reap(static_cast<pid_t>(info.ssi_pid)); // It ended first, and may be why others did.
            while (reap(-1)) {}
        } else if (info.ssi_signo != SIGUSR1 && info.ssi_signo != SIGQUIT) {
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
        }
        return pid > 0;
    }

    const Environment &host_environment_;
    Environment launcher_environment_;
    Program program_;
    Environment environment_; ///< The program's, worked out at its first start.
    std::string executable_;  ///< Likewise.

    EventLoop loop_;
    Signals signals_{loop_,
                     {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGQUIT},
                     [this](const auto &info) { on_signal(info); }};
    kit::Fd null_{kit::check(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null")};
    // Held so that every rank can have its sockets under the same two low numbers.
    kit::Fd pmi_number_ = duplicate(null_.get());
    kit::Fd control_number_ = duplicate(null_.get());
    Stream to_launcher_{loop_, take_over(STDOUT_FILENO, null_)};
    Stream from_launcher_{loop_, take_over(STDIN_FILENO, null_),
                          [this](std::string_view bytes) { receive(bytes); }};
    Decoder decoder_;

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

int run_agent(const Environment &host_environment) {
    prctl(PR_SET_NAME, "weft-agent"); // So that `killall -9 weftrun` spares those who clean up.
    setsid();
    adopt_orphans();
    int status = 0;
    try {
        Agent(host_environment).run();
    } catch (const std::exception &error) {
        fmt::print(stderr, "weftrun agent: {}\n", error.what());
        status = 1;
    }
    kill_descendants();
    return status;
}

} // namespace weft::run
