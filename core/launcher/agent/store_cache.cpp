#include "agent/store_cache.hpp"

#include <algorithm>

namespace weft::run {

void StoreCache::get(const std::string &request, Asker asker) {
    if (const auto known = replies_.find(request); known != replies_.end()) {
        return asker(known->second);
    }
    std::vector<Asker> &askers = waiting_[request];
    askers.push_back(std::move(asker));
    if (askers.size() == 1) { fetch_(request); }
}

void StoreCache::on_fetched(const std::string &request, const std::string &reply) {
    if (reply.starts_with("cmd=get_result rc=0")) { replies_[request] = reply; }
    if (const auto askers = waiting_.extract(request)) {
        for (const Asker &asker : askers.mapped()) { asker(reply); }
    }
}

void StoreCache::observe(const Message &message) {
    if (replies_.empty() || message.kind != Kind::pmi) { return; }
    for (const char *command : {"cmd=put", "cmd=barrier_out"}) {
        if (message.payload.find(command) != std::string::npos) { replies_.clear(); }
    }
}

bool CachedClient::take(std::string_view requests) {
    const auto lines = split(requests, "\n");
    const auto is_get = [](std::string_view line) {
        return line.starts_with("cmd=get ") && line.find('\0') == line.npos;
    };
    if (in_line_ || unanswered_ > 0 || !requests.ends_with('\n') ||
        !std::ranges::all_of(lines, is_get)) {
        unanswered_ += std::ranges::count(requests, '\n');
        in_line_ = !requests.ends_with('\n');
        return false;
    }
    for (const std::string_view line : lines) {
        cache_.get(std::string(line), [alive = weak_from_this(),
                                       place = &replies_.emplace_back()](const std::string &reply) {
            const auto self = alive.lock();
            if (!self) { return; }
            *place = reply + '\n';
            for (; !self->replies_.empty() && self->replies_.front(); self->replies_.pop_front()) {
                self->reply_(*self->replies_.front());
            }
        });
    }
    return true;
}

void CachedClient::on_replies(std::string_view replies) {
    unanswered_ = std::max<int64_t>(0, unanswered_ - std::ranges::count(replies, '\n'));
}

} // namespace weft::run
