#include "wire.hpp"

#include <fmt/core.h>
#include <sodium/utils.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace weft::pmi {
namespace {

constexpr int alphabet = sodium_base64_VARIANT_URLSAFE_NO_PADDING;
constexpr char more_follows = '+';
constexpr char last_word = '.';

/// Reads "(vector,ITEM,...)". An item is a host, a block "(first host,hosts,ranks on each)", or
/// "[ITEM,...]xN". It stops storing at `ranks`, so that its work is bounded whatever the numbers.
class MappingParser {
public:
    MappingParser(std::string_view text, uint32_t ranks) : text_(text), ranks_(ranks) {}

    std::vector<uint32_t> parse() {
        if (!take("(vector,") || !items(0) || text_ != ")") { return {}; }
        repeat(0, ranks_); // Hydra 4 gives one round of a pattern.
        return std::move(hosts_);
    }

private:
    static constexpr int max_depth = 8;

    bool take(std::string_view word) {
        if (!text_.starts_with(word)) { return false; }
        text_.remove_prefix(word.size());
        return true;
    }

    bool number(uint32_t &value) {
        const auto [end, error] = std::from_chars(text_.begin(), text_.end(), value);
        text_.remove_prefix(end - text_.begin());
        return error == std::errc();
    }

    bool items(int depth) {
        do {
            if (!item(depth)) { return false; }
        } while (take(","));
        return true;
    }

    bool item(int depth) {
        if (take("[")) {
            const size_t first = hosts_.size();
            uint32_t times = 0;
            if (depth == max_depth || !items(depth + 1) || !take("]x") || !number(times)) {
                return false;
            }
            repeat(first, times);
            return true;
        }
        uint32_t host = 0;
        uint32_t hosts = 1;
        uint32_t each = 1;
        const bool block = take("(");
        if (!number(host)) { return false; }
        if (block && !(take(",") && number(hosts) && take(",") && number(each) && take(")"))) {
            return false;
        }
        for (uint64_t i = 0; i < uint64_t{hosts} * each && hosts_.size() < ranks_; ++i) {
            hosts_.push_back(host + i / each);
        }
        return true;
    }

    /// Makes what lies from `first` on occur `times` times.
    void repeat(size_t first, uint64_t times) {
        const size_t period = hosts_.size() - first;
        hosts_.resize(std::min<uint64_t>(first + period * times, ranks_));
        for (size_t i = first + period; i < hosts_.size(); ++i) { hosts_[i] = hosts_[i - period]; }
    }

    std::string_view text_;
    uint32_t ranks_;
    std::vector<uint32_t> hosts_;
};

} // namespace

std::string_view Reply::field(std::string_view name) const {
    const std::string_view line = line_;
    for (size_t first = 0, end = 0; first < line.size(); first = end + 1) {
        end = std::min(line.find(' ', first), line.size());
        const std::string_view word = line.substr(first, end - first);
        if (word.starts_with(name) && word.substr(name.size()).starts_with('=')) {
            return word.substr(name.size() + 1);
        }
    }
    return {};
}

bool Reply::succeeded() const {
    const std::string_view code = field("rc");
    return code.empty() || code == "0";
}

std::string Reply::reason() const {
    const std::string_view message = field("msg");
    if (message.empty()) { return fmt::format("error code {}", field("rc")); }
    // PMI has no quoting, so a message with spaces runs to the end of the line.
    return line_.substr(message.data() - line_.data());
}

std::vector<uint32_t> parse_mapping(std::string_view text, uint32_t ranks) {
    return MappingParser(text, ranks).parse();
}

std::vector<std::string> encode_value(weft_bytes value, size_t room) {
    if (room < 5) { throw std::runtime_error("the launcher's limits leave no room for a value"); }
    const size_t bytes_in_word = (room - 1) / 4 * 3;
    const auto *next = static_cast<const unsigned char *>(value.data);
    std::vector<std::string> words;
    do {
        const size_t size = std::min(value.size, bytes_in_word);
        value.size -= size;
        std::string &word = words.emplace_back(sodium_base64_encoded_len(size, alphabet),
                                               value.size > 0 ? more_follows : last_word);
        sodium_bin2base64(&word[1], word.size(), next, size, alphabet);
        next += size;
    } while (value.size > 0);
    return words;
}

bool decode_word(std::string_view word, std::string &value) {
    const bool more = word.starts_with(more_follows) && word.size() > 1;
    const size_t known = value.size();
    size_t added = 0;
    value.resize(known + word.size());
    if (!(more || word.starts_with(last_word)) ||
        sodium_base642bin(reinterpret_cast<unsigned char *>(&value[known]), word.size(),
                          word.data() + 1, word.size() - 1, nullptr, &added, nullptr, alphabet) != 0 ||
        known + added > WEFT_MAX_MODEX_VALUE) {
        throw std::runtime_error("the launcher returned a damaged value");
    }
    value.resize(known + added);
    return more;
}

std::string spawn_command(const weft_spawn_request &request, uint32_t index) {
    const weft_spawn_program &program = *request.programs[index];
    std::string command;
    const auto add = [&](std::string_view name, const auto &value) {
        const std::string line = fmt::format("{}={}\n", name, value);
        if (line.find('\n') != line.size() - 1 || line.size() >= max_request) {
            throw std::runtime_error(fmt::format(
                "PMI cannot carry a line break, or more than 1000 bytes, in the {} of a spawn", name));
        }
        command += line;
    };
    add("mcmd", "spawn");
    add("nprocs", program.ranks);
    add("execname", program.argv[0]);
    add("totspawns", request.program_count);
    add("spawnssofar", index + 1);

    size_t arguments = 0;
    while (program.argv[arguments + 1] != nullptr) { ++arguments; }
    add("argcnt", arguments);
    for (size_t i = 1; i <= arguments; ++i) { add(fmt::format("arg{}", i), program.argv[i]); }

    add("preput_num", 1);
    add("preput_key_0", parent_key);
    add("preput_val_0", request.parent);

    std::vector<std::pair<const char *, std::string_view>> hints;
    if (program.directory != nullptr) { hints.emplace_back("wdir", program.directory); }
    if (program.hosts != nullptr) {
        const std::string_view hosts = program.hosts;
        const char *key = hosts.find(',') == hosts.npos ? "host" : "hosts";
        hints.emplace_back(hosts.starts_with('/') ? "hostfile" : key, hosts);
    }
    add("info_num", hints.size());
    for (size_t i = 0; i < hints.size(); ++i) {
        add(fmt::format("info_key_{}", i), hints[i].first);
        add(fmt::format("info_val_{}", i), hints[i].second);
    }
    return command + "endcmd\n";
}

} // namespace weft::pmi
