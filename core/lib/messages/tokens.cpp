#include "messages/tokens.hpp"

namespace weft {

void Tokens::issue(Request &request) {
    assert(request.passage.token == 0);
    do { ++last_; } while (last_ == 0 || !holders_.emplace(last_, &request).second);
    request.passage.token = last_;
}

void Tokens::revoke(Request &request) {
    holders_.erase(std::exchange(request.passage.token, 0));
    if (superseded_.empty()) [[likely]] { return; }
    while (const auto old = superseded_.extract(&request)) { holders_.erase(old.mapped()); }
}

void Tokens::supersede(Request &request) {
    superseded_.emplace(&request, std::exchange(request.passage.token, 0));
}

Request *Tokens::find(const Channel &peer, uint32_t token, Stage stage) const {
    const auto found = holders_.find(token);
    if (found == holders_.end()) { return nullptr; }
    return found->second->peer == &peer && found->second->stage == stage ? found->second : nullptr;
}

std::vector<Request *> Tokens::holders() const {
    std::vector<Request *> all;
    all.reserve(holders_.size());
    for (const auto &[token, request] : holders_) {
        if (request->passage.token == token) { all.push_back(request); }
    }
    return all;
}

} // namespace weft
