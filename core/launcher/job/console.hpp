// The launcher's own standard streams. None of them may block it: a job whose reader has stalled must
// still obey signals and its timeout.
#pragma once

#include <deque>

#include "io/event_loop.hpp"
#include "text.hpp"

namespace weft::run {

/// Merges many writers' output, line by line.
class Output {
public:
    /// A longer line is passed on in pieces, between which others may come.
    static constexpr size_t longest_line = size_t{1} << 20;

    explicit Output(EventLoop &loop);

    /// Gives a process's lines a prefix, until its streams end.
    void set_tag(uint32_t process, const std::string &tag);

    /// Writes a stream to a file, which is emptied first unless another stream has it too.
    void set_file(uint32_t process, int fd, const std::string &path, bool also_shown);
    void merge_errors(uint32_t process) { sources_[{process, STDERR_FILENO}].merged = true; }

    /// Passes on a process's unfinished lines at once, since they may be prompts.
    void set_interactive(uint32_t process) { interactive_ = process; }

    /// `fd` is 1 or 2. No bytes mean the end of that stream.
    void write(uint32_t process, int fd, std::string_view bytes);

    /// Keeps back a process's lines from now on, until `release`.
    void hold(uint32_t process) { holding_.insert(process); }
    [[nodiscard]] bool holds_any() const { return !held_.empty(); }

    /// Passes on all that was kept back, and keeps back no more.
    void release();

    /// Passes on every unfinished line.
    void flush_all();

    /// A message of weftrun's own.
    void say(std::string_view text);

    /// Bytes that are kept back, or wait for their reader.
    [[nodiscard]] size_t queued() const { return queued_; }

    /// The errno with which a write failed, or 0. What follows such a write is dropped.
    [[nodiscard]] int error() const { return error_; }

    /// The file that could not be written, if that is the error.
    [[nodiscard]] const std::string &failed_file() const { return failed_file_; }

private:
    struct Writer {
        uint32_t process; ///< 0 for weftrun itself.
        int fd;
        auto operator<=>(const Writer &) const = default;
    };
    struct Source {
        std::string tag;
        std::string partial;
        std::string file;
        bool shown = true;
        bool merged = false; ///< With standard output.
    };
    /// Standard output and error share one if they are the same file, or their lines would mix.
    struct Sink {
        int fd = -1;
        bool is_file = false;
        std::deque<std::string> queue{};
        size_t sent = 0;                   ///< Of the first in the queue.
        std::optional<Writer> open_line{}; ///< Whose line has not ended.
    };
    struct Held {
        Writer writer;
        std::string tag;
        std::string text;
    };

    void pass_on(Writer writer, const Source &source, std::string_view text);
    void append(const std::string &path, std::string_view text, int flags);
    void emit(Writer writer, std::string_view tag, std::string_view text);
    void send(Sink &sink);

    EventLoop &loop_;
    std::vector<Sink> sinks_;
    std::map<Writer, Source> sources_;
    std::set<uint32_t> holding_;
    std::vector<Held> held_;
    uint32_t interactive_ = 0;
    size_t queued_ = 0;
    std::set<std::string> files_;
    std::string failed_file_;
    int error_ = 0;
};

/// Reads standard input a piece at a time, each only when asked, so that memory stays bounded.
class Input {
public:
    /// `receiver` gets no bytes at the end.
    Input(EventLoop &loop, std::function<void(std::string)> receiver)
        : loop_(loop), receiver_(std::move(receiver)), retry_(loop) {}

    void request();
    void stop();

private:
    void read_piece();

    EventLoop &loop_;
    std::function<void(std::string)> receiver_;
    Timer retry_;
};

} // namespace weft::run
