// A child process, with its three standard streams.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>
#include <weft/kit/fd.hpp>

namespace conform {

class Process {
public:
    /// Forks. `body` does not return. `stop_signal` is what makes the child end, children and all.
    Process(const std::function<void()> &body, int stop_signal);
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    /// Readable when there is output, and after the child has closed it.
    [[nodiscard]] int output() const { return output_.get(); }

    /// Reads once, and returns the lines that this completes. At the end, `output` becomes -1.
    std::vector<std::string> read_lines();
    void write(std::string_view text);

    /// All that the child wrote to standard error.
    [[nodiscard]] std::string errors() const;

    /// Reaps the child if it has ended.
    bool ended();
    [[nodiscard]] bool succeeded() const { return status_ == 0; }

    /// Such as "signal 11 (Segmentation fault)".
    [[nodiscard]] std::string fate() const;

    void signal(int number) const;
    void stop();

private:
    pid_t pid_ = 0;
    int stop_signal_;
    int status_ = 0;
    weft::kit::Fd input_;
    weft::kit::Fd output_;
    weft::kit::Fd errors_;
    std::string partial_;
};

/// Replaces this process, or exits with a message.
[[noreturn]] void execute(const std::vector<std::string> &command);

/// Moves this process into a new network that has only a loopback interface. False if it may not.
bool isolate_network();

} // namespace conform
