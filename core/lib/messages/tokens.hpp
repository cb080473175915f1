// A peer names a request by a token, since no address from a wire is trusted.
#pragma once

#include <unordered_map>
#include <vector>

#include "messages/request.hpp"

namespace weft {

class Tokens {
public:
    void issue(Request &request);
    void revoke(Request &request);

    /// Makes room for a new token. The old one still finds the request, for puts that are on their way.
    void supersede(Request &request);

    /// Null unless the token is that peer's, for a request at that stage.
    [[nodiscard]] Request *find(const Channel &peer, uint32_t token, Stage stage) const;

    /// A copy, so that the caller may revoke as it goes.
    [[nodiscard]] std::vector<Request *> holders() const;

private:
    std::unordered_map<uint32_t, Request *> holders_;
    std::unordered_multimap<const Request *, uint32_t> superseded_;
    uint32_t last_ = 0;
};

} // namespace weft
