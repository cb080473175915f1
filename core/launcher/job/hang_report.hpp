// Merges what each rank says it waits for into one account of a hang. Pure.
#pragma once

#include "text.hpp"

namespace weft::run {

struct Testimony {
    enum class State {
        unknown, ///< Its host has not answered.
        running,
        sleeping,
        stopped,
        ended,
    };

    std::string host{};
    int pid = 0;
    State state = State::unknown;
    bool in_weft = false; ///< Between `hello` and `finalized`.
    bool finalized = false;
    bool answered = false;
    Words lines{};          ///< Its `wait`, `holds`, `unmatched`, `dialling` and `link` lines.
    bool computing = false; ///< Its program is outside Weft, and the progress thread answered.
};

/// The lines of the report on one job, whose ranks index `ranks`.
Words hang_report(const std::vector<Testimony> &ranks);

} // namespace weft::run
