// In a large job, each agent keeps what has been got from PMI's store, for its ranks and the hosts
// behind it.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "io/channel.hpp"

namespace weft::run {

class StoreCache {
public:
    using Asker = std::function<void(const std::string &reply)>;

    /// `fetch` sends a request up. It is asked once for all who wait for it.
    explicit StoreCache(std::function<void(const std::string &)> fetch) : fetch_(std::move(fetch)) {}

    void get(const std::string &request, Asker asker);
    void on_fetched(const std::string &request, const std::string &reply);

    /// To be shown each message that passes, either way: a put or a barrier may change values.
    void observe(const Message &message);

private:
    std::function<void(const std::string &)> fetch_;
    std::unordered_map<std::string, std::string> replies_;
    std::unordered_map<std::string, std::vector<Asker>> waiting_;
};

/// Gives one rank's requests to the cache where that keeps the replies in their order.
class CachedClient : public std::enable_shared_from_this<CachedClient> {
public:
    CachedClient(StoreCache &cache, std::function<void(std::string_view)> reply)
        : cache_(cache), reply_(std::move(reply)) {}

    /// False if they have to go to the launcher.
    bool take(std::string_view requests);

    /// The launcher has sent these.
    void on_replies(std::string_view replies);

private:
    StoreCache &cache_;
    std::function<void(std::string_view)> reply_;
    std::deque<std::optional<std::string>> replies_; ///< One for each request that was taken.
    int64_t unanswered_ = 0;                         ///< Lines that went to the launcher.
    bool in_line_ = false;
};

} // namespace weft::run
