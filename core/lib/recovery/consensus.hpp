// Agree and shrink: the votes of a process, on whichever communicator.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <unordered_map>

#include "communicators/registry.hpp"
#include "recovery/vote.hpp"

namespace weft {

/// Its notes travel in frames of their own, which pass on a communicator that is broken or revoked.
class Consensus final : public Work {
public:
    explicit Consensus(Communicators &communicators);

    // What these point to lasts until the request is complete.
    Request &agree(Comm &comm, uint32_t *flags);
    Request &shrink(Comm &comm, Comm **survivors);

    [[nodiscard]] bool idle() const { return open_.empty(); }

    bool run() override;
    Sleep arm() override { return Sleep::soundly; }

private:
    /// Acts on the decision of the vote with that id. It may throw an Error.
    using Conclusion = std::function<void(uint64_t id, const Tally &)>;

    struct Open {
        uint64_t id;
        Comm &comm;
        Request &request;
        Conclusion conclude;
    };

    Request &begin(Comm &comm, uint32_t flags, Conclusion conclude);
    bool advance(const Open &open);
    void close(const Open &open);
    void on_frame(Channel &peer, const wire::Header &header, std::string_view piece);

    struct Record {
        Vote vote;
        int own = 0;
        std::map<int, std::string> partial{}; ///< The start of a long note, by sender.
    };

    Communicators &communicators_;
    std::list<Open> open_;
    std::unordered_map<uint64_t, Record> records_;
    std::deque<uint64_t> decided_; ///< A member that is behind may yet ask about these.
};

} // namespace weft
