#include "job/witnesses.hpp"

#include <utility>

namespace weft::run {
namespace {

/// Programs may handle the error and go on, and a suspect may be healthy but cut off.
constexpr std::chrono::seconds time_for_last_words{1};

} // namespace

/// Only a rank's first trouble tells of the cause.
void Witnesses::keep_reason(const Rank &rank, std::string_view reason) {
    if (reason.empty()) { return; }
    reasons_.try_emplace(rank.id, fmt::format("{} had reported: {}", jobs_.describe(rank), reason));
}

void Witnesses::add(const Rank &witness, const Rank *suspect, std::string_view reason) {
    if (at_fault_.contains(witness.id) || !witnesses_.insert(witness.id).second) { return; }
    keep_reason(witness, reason);
    output_.hold(witness.id);
    if (suspect != nullptr) {
        suspects_.insert(suspect->id);
        if (!suspect->ended) { living_suspects_.insert(suspect->id); }
    }
    if (!deadline_.is_set()) { deadline_.set(time_for_last_words, on_time_up_); }
}

void Witnesses::add_own_fault(const Rank &rank, std::string_view reason) {
    if (contains(rank)) { return; }
    at_fault_.insert(rank.id);
    keep_reason(rank, reason);
}

void Witnesses::release(std::string_view cause) {
    deadline_.cancel();
    for (const uint32_t suspect : std::exchange(suspects_, {})) {
        // One that only passed the trouble on, and has ended, has had its say.
        if (!at_fault_.contains(suspect) && !living_suspects_.contains(suspect)) { continue; }
        if (const auto reason = reasons_.extract(suspect)) { output_.say(reason.mapped()); }
    }
    witnesses_.clear();
    living_suspects_.clear();
    if (output_.holds_any() && !cause.empty()) { output_.say(cause); }
    output_.release();
}

} // namespace weft::run
