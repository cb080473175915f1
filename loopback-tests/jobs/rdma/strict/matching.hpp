// An adapter that takes in messages whether or not the program is there, and that has room for only
// so many for which no receive is posted.
#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "strict.hpp"

namespace strict {

class Matching {
public:
    void post(fid_ep *endpoint, const fi_ops_msg &real, void *data, void *context) {
        if (endpoint_ == nullptr) {
            endpoint_ = endpoint;
            real_ = &real;
            for (Buffer &buffer : buffers_) { listen(buffer); }
        }
        posted_.push_back({static_cast<char *>(data), context});
    }

    ssize_t read(fid_cq *queue, const fi_ops_cq &real, fi_cq_msg_entry *entries, size_t room) {
        // All that has reached the socket, which one empty answer does not show.
        ssize_t result = 0;
        for (int quiet = 0; quiet < 8 && result != -FI_EAVAIL;) {
            fi_cq_msg_entry entry{};
            result = real.read(queue, &entry, 1);
            quiet = result == 1 ? 0 : quiet + 1;
            if (result == 1) { take(entry); }
        }
        match();
        demand(!in_hardware || arrived_.size() <= max_unexpected, "too many unexpected messages");

        const size_t count = std::min(room, done_.size());
        std::copy_n(done_.begin(), count, entries);
        done_.erase(done_.begin(), done_.begin() + count);
        return count > 0 ? static_cast<ssize_t>(count) : result;
    }

    bool in_hardware = true; ///< Otherwise software takes over when the room runs out.

private:
    static constexpr size_t max_unexpected = 64;
    using Buffer = std::array<char, 16384>;

    struct Receive {
        char *data;
        void *context;
    };

    void listen(Buffer &buffer) {
        demand(real_->recv(endpoint_, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, &buffer) ==
                   0,
               "tcp takes no receive");
    }

    void take(const fi_cq_msg_entry &entry) {
        if ((entry.flags & FI_RECV) == 0) { return done_.push_back(entry); }
        Buffer &buffer = *static_cast<Buffer *>(entry.op_context);
        arrived_.emplace_back(buffer.begin(), buffer.begin() + entry.len);
        listen(buffer);
    }

    void match() {
        for (; !arrived_.empty() && !posted_.empty(); arrived_.pop_front(), posted_.pop_front()) {
            std::ranges::copy(arrived_.front(), posted_.front().data);
            done_.push_back({posted_.front().context, FI_MSG | FI_RECV, arrived_.front().size()});
        }
    }

    fid_ep *endpoint_ = nullptr;
    const fi_ops_msg *real_ = nullptr;
    std::array<Buffer, 16> buffers_{};
    std::deque<Receive> posted_;
    std::deque<std::vector<char>> arrived_;
    std::deque<fi_cq_msg_entry> done_;
};

} // namespace strict
