// The rank's end of weftrun's control channel (docs/control-channel.md). Without one, it does nothing.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "progress/engine.hpp"

namespace weft {

class Control {
public:
    /// One line from the launcher.
    struct Order {
        std::string_view line;

        /// Empty if the line has no such field.
        [[nodiscard]] std::string_view field(std::string_view key) const;
    };

    /// By the line's first word.
    std::map<std::string, std::function<void(Order)>, std::less<>> handlers;

    explicit Control(Engine &engine) : engine_(engine) {}

    void open();
    void close();
    [[nodiscard]] bool is_open() const { return channel_ >= 0; }

    [[nodiscard]] bool has_hung_up() const { return hung_up_; }

    void say(std::string_view line) const;

    /// Acts on what the launcher has sent, without waiting for the next look at the descriptors.
    void catch_up();

private:
    Engine &engine_;
    int channel_ = -1;
    bool hung_up_ = false;
    std::string unread_;
};

} // namespace weft
