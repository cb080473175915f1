// A peer names a request by a token, since no address from a wire is trusted.
#include <unordered_map>

#include "messages/protocol.hpp"

namespace weft {
namespace {

std::unordered_map<uint32_t, Request *> token_holders;
uint32_t last_token = 0;

} // namespace

void issue_token(Request &request) {
    do { ++last_token; } while (last_token == 0 || !token_holders.emplace(last_token, &request).second);
    request.passage.token = last_token;
}

void revoke_token(Request &request) { token_holders.erase(std::exchange(request.passage.token, 0)); }

Request *find_token(const Peer &peer, uint32_t token, Stage stage) {
    const auto found = token_holders.find(token);
    if (found == token_holders.end()) { return nullptr; }
    return found->second->peer == &peer && found->second->stage == stage ? found->second : nullptr;
}

std::vector<Request *> requests_with_tokens() {
    std::vector<Request *> all;
    all.reserve(token_holders.size());
    for (const auto &[token, request] : token_holders) { all.push_back(request); }
    return all;
}

} // namespace weft
