// The text of PMI-1, apart from its I/O.
#pragma once

#include <weft/plugin/modex.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::pmi {

/// With its newline. Slurm drops a longer request, whatever it gave as vallen_max.
constexpr size_t max_request = 1024;

/// A line of `name=value` fields.
class Reply {
public:
    explicit Reply(std::string line) : line_(std::move(line)) {}

    [[nodiscard]] const std::string &line() const { return line_; }

    /// Empty if there is no such field.
    [[nodiscard]] std::string_view field(std::string_view name) const;

    /// Servers leave out `rc` where nothing can fail.
    [[nodiscard]] bool succeeded() const;

    /// The server's words for a failure.
    [[nodiscard]] std::string reason() const;

private:
    std::string line_;
};

/// The host of each rank, from PMI_process_mapping. Empty if the text is not understood.
std::vector<uint32_t> parse_mapping(std::string_view text, uint32_t ranks);

/// Turns any bytes into words of at most `room` characters that every server keeps intact. Each word
/// begins with a character that says whether another follows.
std::vector<std::string> encode_value(weft_bytes value, size_t room);

/// Appends one word's bytes to `value`, and says whether another follows. Throws if it is malformed.
bool decode_word(std::string_view word, std::string &value);

/// The key under which a spawned job finds its parents.
constexpr std::string_view parent_key = "weft-parent";

/// The request for one of the programs of a spawn. Throws if PMI cannot carry it.
std::string spawn_command(const weft_spawn_request &request, uint32_t index);

} // namespace weft::pmi
