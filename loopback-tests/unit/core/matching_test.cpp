// The matcher against the plain definition of MPI's order, and the bound that credits keep.
#include <algorithm>
#include <deque>
#include <list>

#include "../pick.hpp"
#include "messages/credit.hpp"
#include "messages/matcher.hpp"

namespace weft {
namespace {

/// Runs of one kind, long enough to push entries into the indexes.
RC_GTEST_PROP(Matcher, MatchesAsASearchFromTheFrontWould, ()) {
    Matcher tested;
    std::list<Request> receives;
    std::list<Message> messages;
    const int tags = pick(1, 40);
    for (int runs = 6; runs > 0; --runs) {
        const bool posting = pick(0, 1) == 1;
        const int least = posting ? -1 : 0;
        for (int count = pick(1, 40); count > 0; --count) {
            const Envelope key{static_cast<uint64_t>(pick(0, 1)), pick(least, tags), pick(least, 2)};
            if (posting) {
                const auto first =
                    std::find_if(messages.begin(), messages.end(),
                                 [&](const Message &one) { return key.admits(one.envelope); });
                RC_ASSERT(tested.find_message(key) == (first == messages.end() ? nullptr : &*first));
                if (first == messages.end()) {
                    tested.post(receives.emplace_back(key, Buffer{}, nullptr));
                } else {
                    tested.withdraw(*first);
                    messages.erase(first);
                }
            } else {
                const auto first =
                    std::find_if(receives.begin(), receives.end(),
                                 [&](const Request &one) { return one.envelope.admits(key); });
                RC_ASSERT(tested.take_receive(key) == (first == receives.end() ? nullptr : &*first));
                if (first == receives.end()) {
                    tested.keep(messages.emplace_back(Message{{}, key, nullptr, 0}));
                } else {
                    receives.erase(first);
                }
            }
        }
        RC_ASSERT(tested.receives().size() == receives.size());
        RC_ASSERT(tested.messages().size() == messages.size());
    }
}

RC_GTEST_PROP(Credit, SendersNeverHoldMoreThanTheLimit, ()) {
    struct Sender {
        Credit account;
        uint64_t credit = 0;
        std::deque<uint64_t> unreceived{};
    };
    const uint64_t limit = pick(0, 100'000);
    CreditPool pool(limit, pick(1, 5));
    std::vector<Sender> senders(pick(1, 5), Sender{Credit(pool)});
    for (Sender &sender : senders) { sender.credit = sender.account.open(); }

    for (int step = 0; step < 200; ++step) {
        Sender &sender = senders[pick(0, static_cast<int>(senders.size()) - 1)];
        if (const uint64_t size = pick(0, 20'000); sender.unreceived.empty() || pick(0, 2) > 0) {
            const uint64_t cost = Credit::cost(size);
            if (cost > sender.credit) { sender.credit += sender.account.answer(cost - sender.credit); }
            if (cost > sender.credit) { continue; }
            RC_ASSERT(sender.account.covers(size));
            sender.credit -= cost;
            sender.unreceived.push_back(size);
        } else {
            if (sender.account.consume(sender.unreceived.front())) {
                sender.credit += sender.account.settle();
            }
            sender.unreceived.pop_front();
        }
        uint64_t promised = 0;
        for (const Sender &each : senders) {
            promised += each.credit;
            for (const uint64_t size : each.unreceived) { promised += Credit::cost(size); }
        }
        RC_ASSERT(promised <= limit);
    }
}

} // namespace
} // namespace weft
