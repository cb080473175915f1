// Ports. A connecting root knocks with the port's token, and the accepting root speaks first.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "dynamic/port_name.hpp"
#include "messages/messenger.hpp"

namespace weft {

class Ports {
public:
    explicit Ports(Messenger &messenger);
    Ports(const Ports &) = delete;
    Ports &operator=(const Ports &) = delete;

    std::string open();
    void close(std::string_view name);
    void close_all() { ports_.clear(); }

    /// The two roots' sides of a Swap. Accepting gives up, with an Error, when `problem` names one.
    std::string accept(std::string_view port, const std::string &ours, Activity activity,
                       const std::function<std::optional<Error>()> &problem = {});
    std::string connect(std::string_view port, const std::string &ours);

private:
    struct Knock {
        ChannelReference peer;
        uint64_t reply_context;
    };

    void on_knock(Channel &peer, uint64_t token, uint64_t reply_context);
    [[nodiscard]] uint64_t own_token(std::string_view name) const;
    std::string knock_once(const PortName &port, const std::string &ours);

    Messenger &messenger_;
    std::map<uint64_t, std::list<Knock>> ports_; ///< By token.
};

} // namespace weft
