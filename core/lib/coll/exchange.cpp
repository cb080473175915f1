#include "coll/exchange.hpp"

#include <bit>

#include "base/codec.hpp"

namespace weft {

namespace {

/// A binomial tree over the members, so that each talks to log p others at most.
class Tree {
public:
    explicit Tree(Call &call)
        : call_(call), count_(call.comm.member_count()),
          self_(call.comm.first_local_member() + call.comm.rank),
          span_(self_ == 0 ? static_cast<int>(std::bit_ceil<unsigned>(count_)) : self_ & -self_) {}

    [[nodiscard]] bool is_root() const { return self_ == 0; }

    /// The root ends with the merger of all members' texts, in order.
    kit::Task merge(std::string &text, Merge merge_next) {
        for (int step = 1; step < span_ && self_ + step < count_; step *= 2) {
            std::string next;
            append(self_ + step, next);
            co_await idle();
            merge_next(text, next);
        }
        if (!is_root()) { send(self_ - span_, text); }
        co_await idle();
    }

    /// All end with the root's bundle.
    kit::Task spread(std::string &bundle) {
        if (!is_root()) {
            bundle.clear();
            append(self_ - span_, bundle);
            co_await idle();
        }
        for (int step = span_ / 2; step > 0; step /= 2) {
            if (self_ + step < count_) { send(self_ + step, bundle); }
        }
        co_await idle();
    }

private:
    struct Idle {
        const weft_pending *pending;
        bool operator()() const { return *pending == 0; }
    };
    decltype(kit::until(Idle{})) idle() { return kit::until(Idle{&pending_}); }

    void send(int to, const std::string &bundle) {
        call_.send_to(call_.comm.member(to), self_, exchange_tag, Buffer::of(bundle), pending_);
    }
    void append(int from, std::string &bundle) {
        call_.receive_from(call_.comm.member(from), from, exchange_tag, Buffer::growing(bundle),
                           pending_);
    }

    Call &call_;
    int count_, self_;
    int span_; ///< Of this member's subtree, if it were full.
    weft_pending pending_ = 0;
};

void concatenate(std::string &first, std::string_view next) { first += next; }

std::vector<std::string> unbundle(std::string_view bundle) {
    std::vector<std::string> texts;
    for (Reader in(bundle); !in.empty();) { texts.emplace_back(in.text()); }
    return texts;
}

} // namespace

kit::Task merge_all(Call &call, std::string &text, Merge merge_next) {
    Tree tree(call);
    co_await tree.merge(text, merge_next);
    co_await tree.spread(text);
}

kit::Task concatenate_all(Call &call, std::string &text) { return merge_all(call, text, concatenate); }

kit::Task gather(Call &call, std::string own, std::vector<std::string> &all) {
    Tree tree(call);
    std::string bundle = Writer().text(own).take();
    co_await tree.merge(bundle, concatenate);
    if (tree.is_root()) { all = unbundle(bundle); }
}

kit::Task gather_all(Call &call, std::string own, std::vector<std::string> &all) {
    std::string bundle = Writer().text(own).take();
    co_await concatenate_all(call, bundle);
    all = unbundle(bundle);
    if (std::ssize(all) != call.comm.member_count()) { throw RecordCutShort(); }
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
