#include "job/console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cassert>
#include <climits>
#include <filesystem>
#include <utility>

namespace weft::run {

Output::Output(EventLoop &loop) : loop_(loop) {
    struct stat out{};
    struct stat err{};
    fstat(STDOUT_FILENO, &out);
    fstat(STDERR_FILENO, &err);
    sinks_.push_back({.fd = STDOUT_FILENO, .is_file = S_ISREG(out.st_mode)});
    if (out.st_dev != err.st_dev || out.st_ino != err.st_ino) {
        sinks_.push_back({.fd = STDERR_FILENO, .is_file = S_ISREG(err.st_mode)});
    }
}

void Output::set_tag(uint32_t process, const std::string &tag) {
    sources_[{process, STDOUT_FILENO}].tag = tag;
    sources_[{process, STDERR_FILENO}].tag = tag;
}

void Output::set_file(uint32_t process, int fd, const std::string &path, bool also_shown) {
    Source &source = sources_[{process, fd}];
    source.file = path;
    source.shown = also_shown;
    if (!files_.insert(path).second) { return; }
    std::error_code shows_later;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), shows_later);
    append(path, {}, O_CREAT | O_TRUNC);
}

// A large job has more files than descriptors, so none stays open.
void Output::append(const std::string &path, std::string_view text, int flags) {
    const kit::Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0666));
    ssize_t taken = file ? 0 : -1;
    while (taken >= 0 && !text.empty()) {
        if ((taken = ::write(file.get(), text.data(), text.size())) > 0) { text.remove_prefix(taken); }
    }
    if (taken < 0 && error_ == 0) {
        error_ = errno;
        failed_file_ = path;
    }
}

void Output::pass_on(Writer writer, const Source &source, std::string_view text) {
    if (!source.file.empty() && !text.empty()) { append(source.file, text, 0); }
    if (source.shown) {
        emit({writer.process, source.merged ? STDOUT_FILENO : writer.fd}, source.tag, text);
    }
}

void Output::write(uint32_t process, int fd, std::string_view bytes) {
    const Writer writer{process, fd};
    Source &source = sources_[writer];
    source.partial += bytes;
    const size_t newline = bytes.rfind('\n');
    size_t ready = newline == bytes.npos ? 0 : source.partial.size() - bytes.size() + newline + 1;
    if (bytes.empty() || process == interactive_ || source.partial.size() - ready > longest_line) {
        ready = source.partial.size();
    }
    pass_on(writer, source, std::string_view(source.partial).substr(0, ready));
    source.partial.erase(0, ready);
    if (bytes.empty()) { sources_.erase(writer); }
}

void Output::release() {
    holding_.clear();
    for (const Held &held : std::exchange(held_, {})) {
        queued_ -= held.text.size();
        emit(held.writer, held.tag, held.text);
    }
}

void Output::flush_all() {
    for (const auto &[writer, source] : std::exchange(sources_, {})) {
        pass_on(writer, source, source.partial);
    }
}

void Output::say(std::string_view text) {
    emit({0, STDERR_FILENO}, "", fmt::format("weftrun: {}\n", text));
}

void Output::emit(Writer writer, std::string_view tag, std::string_view text) {
    if (text.empty()) { return; }
    if (holding_.contains(writer.process)) {
        held_.push_back({.writer = writer, .tag = std::string(tag), .text = std::string(text)});
        queued_ += text.size();
        return;
    }
    Sink &sink = writer.fd == STDOUT_FILENO ? sinks_.front() : sinks_.back();
    std::string bytes = sink.open_line && sink.open_line != writer ? "\n" : "";
    bool continues = sink.open_line == writer;
    sink.open_line = text.ends_with('\n') ? std::nullopt : std::optional(writer);
    while (!text.empty()) {
        const size_t length =
            tag.empty() ? text.size() : std::min(text.find('\n'), text.size() - 1) + 1;
        if (!std::exchange(continues, false)) { bytes += tag; }
        bytes += text.substr(0, length);
        text.remove_prefix(length);
    }
    queued_ += bytes.size();
    sink.queue.push_back(std::move(bytes));
    if (sink.queue.size() == 1) { send(sink); }
}

// Other processes share these descriptors, so we may not make them nonblocking. But one that polls as
// writable takes PIPE_BUF bytes without waiting.
void Output::send(Sink &sink) {
    pollfd writable{sink.fd, POLLOUT, 0};
    while (!sink.queue.empty() && (sink.is_file || poll(&writable, 1, 0) > 0)) {
        const std::string_view rest = std::string_view(sink.queue.front()).substr(sink.sent);
        const ssize_t taken = ::write(
            sink.fd, rest.data(), sink.is_file ? rest.size() : std::min<size_t>(rest.size(), PIPE_BUF));
        if (taken < 0 && (errno == EAGAIN || errno == EINTR)) { break; }
        if (taken < 0) { error_ = errno; }
        const size_t done = taken < 0 ? rest.size() : taken;
        assert(done <= queued_);
        queued_ -= done;
        sink.sent = done == rest.size() ? 0 : sink.sent + done;
        if (done == rest.size()) { sink.queue.pop_front(); }
    }
    loop_.on_writable(sink.fd, sink.queue.empty() ? nullptr : Action([this, &sink] { send(sink); }));
}

void Input::request() {
    loop_.on_readable(STDIN_FILENO, [this] { read_piece(); });
}

void Input::stop() {
    loop_.on_readable(STDIN_FILENO, nullptr);
    retry_.cancel();
}

void Input::read_piece() {
    stop();
    // What is typed while we are in the background is for the shell, and reading it would stop us.
    if (const pid_t foreground = tcgetpgrp(STDIN_FILENO); foreground > 0 && foreground != getpgrp()) {
        return retry_.set(std::chrono::milliseconds(200), [this] { request(); });
    }
    std::array<char, 65536> buffer;
    const ssize_t got = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) { return request(); }
    receiver_(std::string(buffer.data(), std::max<ssize_t>(got, 0)));
}

} // namespace weft::run
