#include "plan/user_files.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>
#include <utility>
#include <weft/kit/fd.hpp>

#include "base/lines.hpp"

namespace weft::run {
namespace {

/// Adds file and line to the refusals of `parse`.
void parse_lines(std::string_view text, std::string_view path,
                 const std::function<void(std::string_view, int)> &parse) {
    if (text.find('\0') != text.npos) { refuse("{} is UTF-16 or not text; save it as UTF-8", path); }
    for (int number = 1; !text.empty(); ++number) {
        try {
            const std::string_view line = take_line(text);
            const std::string_view bare = line.substr(0, line.find_first_of("#'\""));
            if (bare.find("\u00a0") != bare.npos) {
                refuse("{} has a no-break space; type a plain one", quote(bare));
            }
            parse(line, number);
        } catch (const Refusal &refusal) { refuse("{}:{}: {}", path, number, refusal.what()); }
    }
}

/// Adds a line's words, and returns whether a backslash joins the next line to it.
bool add_words(Words &words, std::string_view line) {
    for (line = trim(line); !line.empty() && line[0] != '#'; line = trim(line)) {
        if (line == "\\") { return true; }
        std::string &word = words.emplace_back();
        while (!line.empty() && line[0] != ' ' && line[0] != '\t') {
            const bool is_quoted = line[0] == '"' || line[0] == '\'';
            const size_t end = is_quoted ? line.find(line[0], 1) : 0;
            if (end == line.npos) { refuse("the quote in {} is not closed", quote(line)); }
            word += is_quoted ? line.substr(1, end - 1) : line.substr(0, 1);
            line.remove_prefix(end + 1);
        }
    }
    return false;
}

} // namespace

std::string read_user_file(const std::string &path) {
    constexpr size_t limit_mib = 64;
    const kit::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 16384> block{};
    for (;;) {
        const ssize_t got = file ? read(file.get(), block.data(), block.size()) : -1;
        if (got < 0) { refuse("cannot read {}: {}", path, strerror(errno)); }
        if (got == 0) { return text; }
        text.append(block.data(), got);
        if (text.size() > limit_mib << 20) {
            refuse("{} is over the limit of {} MiB", path, limit_mib);
        }
    }
}

void for_each_line(std::string_view text, std::string_view path,
                   const std::function<void(const std::vector<std::string_view> &, int)> &parse) {
    parse_lines(text, path, [&](std::string_view line, int number) {
        const auto words = split(line.substr(0, line.find('#')), " \t\f\v");
        if (!words.empty()) { parse(words, number); }
    });
}

void for_each_command(std::string_view text, std::string_view path,
                      const std::function<void(const Words &)> &parse) {
    Words words;
    // The empty line ends one that is continued.
    parse_lines(std::string(text) + "\n\n", path, [&](std::string_view line, int) {
        if (!add_words(words, line) && !words.empty()) { parse(std::exchange(words, {})); }
    });
}

} // namespace weft::run
