// A member's side of the frames that others send to its memory. As work, it serves their claims to the
// lock.
#pragma once

#include <list>
#include <map>
#include <set>

#include "windows/fair_lock.hpp"
#include "windows/stream.hpp"

namespace weft {

class Server final : public Work {
public:
    explicit Server(Window &window) : window_(window) {}

    /// Throws an Error if the frame is malformed.
    void serve(Channel &origin, int rank, wire::Command command, std::string_view body);

    /// Hands the lock to the claims that are due. Says whether there were any.
    bool grant();

    bool run() override;
    Sleep arm() override;

private:
    struct Waiting {
        Channel &origin;
        int rank;
        FairLock::Claim claim;
    };

    bool admits(Channel &origin, int rank, wire::Command command, BlockList blocks);
    void access(Channel &origin, const Effect &effect, BlockList blocks, std::string_view data,
                uint64_t length);
    void release(int rank);
    void reply(Channel &origin, wire::Reply reply, std::string_view body = {}) const;
    void confirm(Channel &origin) const;
    void reply_with_data(Channel &origin, const std::byte *data, uint64_t size, size_t element) const;

    Window &window_;
    std::list<Waiting> waiting_;
    std::map<int, weft_lock_mode> holders_;
    std::set<int> refused_; ///< The origins whose present access is.
    std::vector<weft_block> blocks_;
    std::vector<std::byte> fetched_;
};

} // namespace weft
