// One collective call, from its place in the queue to the offer that serves it.
#pragma once

#include <span>
#include <vector>
#include <weft/kit/task.hpp>

#include "coll/collectives.hpp"

namespace weft {

class Call final : public Work, public weft_call {
public:
    Team &team;
    Comm &comm;
    Request &request; ///< Its children are the call's messages and nested calls.
    uint64_t context = 0;
    uint64_t number = 0;  ///< On the communicator, from 1.
    uint32_t reviews = 0; ///< How often Inquiries has found it running.

    /// The core's own calls are coroutines, and need no plugin.
    const char *own_name = nullptr;
    kit::Task own_work;

    bool agrees = false;             ///< It carries the agreement of its communicator's family.
    bool calls_program = false;      ///< Its operation is not for the progress thread to run.
    std::vector<weft_extent> blocks; ///< For a caller that does not keep its own.

    Call(Team &on, const weft_call &arguments, Request &completion, Call *parent = nullptr)
        : weft_call(arguments), team(on), comm(on.comm), request(completion), parent_(parent) {}

    /// Starts now, or after the calls before it. The Call stays in place until the request is complete.
    void submit();

    /// The same for a call from `new`, which then frees itself.
    void submit_and_forget();

    /// Submits it, and makes progress until it is over.
    void submit_and_wait();

    [[nodiscard]] const char *name() const {
        return own_name != nullptr ? own_name : operation_name(operation);
    }

    /// The program's call, in which this one may be nested.
    [[nodiscard]] const Call &outermost() const {
        return parent_ != nullptr ? parent_->outermost() : *this;
    }

    /// Messages in the call's context. `source` is the sender's number, as the receiver knows it.
    void send_to(Channel &peer, int source, int tag, const Buffer &buffer, weft_pending &pending);
    void receive_from(Channel &peer, int source, int tag, const Buffer &buffer, weft_pending &pending);

    bool run() override;
    Sleep arm() override;

private:
    enum class Phase : uint8_t { queued, preparing, serving, stopping };

    bool step();
    [[nodiscard]] bool must_stop() const;
    bool prepare();
    bool dispatch();
    bool conclude(weft_result result);
    bool stop();
    void finish();
    [[nodiscard]] bool must_wait() const {
        return calls_program && team.collectives.engine.in_background;
    }
    [[nodiscard]] uint64_t bytes() const;
    [[nodiscard]] bool is_serving(const Module &module, weft_operation wanted) const;

    Call *parent_;
    CallQueue *queue_ = nullptr;
    Module *module_ = nullptr;
    Phase phase_ = Phase::queued;
    bool self_owned_ = false;
    bool advanced_ = false;
    kit::Task preparation_;
    CallQueue nested_; ///< Those on its own communicator, which run inside its turn.
};

} // namespace weft
