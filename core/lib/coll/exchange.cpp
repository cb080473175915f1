#include "coll/exchange.hpp"

#include "base/codec.hpp"

namespace weft {

// Up a binomial tree and down again, so that a member talks to log p others at most.
kit::Task gather_all(Call &call, std::string own, std::vector<std::string> &all) {
    const Comm &comm = call.comm;
    const int count = comm.member_count();
    const int self = comm.first_local_member() + comm.rank;
    std::string bundle = Writer().text(own).take();
    weft_pending pending = 0;
    const auto idle = [&] { return pending == 0; };
    const auto send = [&](int to) {
        call.send_to(comm.member(to), self, exchange_tag, Buffer::of(bundle), pending);
    };
    const auto append = [&](int from) {
        call.receive_from(comm.member(from), from, exchange_tag, Buffer::growing(bundle), pending);
    };

    int span = 1;
    for (; span < count && (self & span) == 0; span *= 2) {
        if (self + span < count) { append(self + span); }
        co_await kit::until(idle);
    }
    if (self != 0) {
        send(self - span);
        co_await kit::until(idle);
        bundle.clear();
        append(self - span);
        co_await kit::until(idle);
    }
    for (span /= 2; span > 0; span /= 2) {
        if (self + span < count) { send(self + span); }
    }
    co_await kit::until(idle);

    Reader in(bundle);
    all.resize(static_cast<size_t>(count));
    for (std::string &text : all) { text = in.text(); }
}

void run_own_call(Collectives &collectives, Comm &comm, const char *name,
                  const std::function<kit::Task(Call &)> &work) {
    Request request;
    Call call(collectives.team_of(comm), {}, request);
    call.own_name = name;
    call.own_work = work(call);
    call.submit_and_wait();
    if (request.status.error != WEFT_SUCCESS) { throw Error(request.error()); }
}

std::vector<std::string> exchange(Collectives &collectives, Comm &comm, const char *name,
                                  std::string own) {
    std::vector<std::string> all;
    run_own_call(collectives, comm, name,
                 [&](Call &call) { return gather_all(call, std::move(own), all); });
    return all;
}

} // namespace weft
