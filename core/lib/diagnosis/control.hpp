// The rank's end of weftrun's control channel (docs/control-channel.md). Without one, these do nothing.
#pragma once

#include <string_view>

namespace weft::control {

void open();
void say(std::string_view line);
void close();

} // namespace weft::control
