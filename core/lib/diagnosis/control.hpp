// The rank's end of weftrun's control channel (docs/control-channel.md). Without one, these do nothing.
#pragma once

#include <string_view>

namespace weft::control {

void open();
void say(std::string_view line);

/// Acts on what the launcher has sent, without waiting for the next look at the descriptors.
void catch_up();
void close();

} // namespace weft::control
