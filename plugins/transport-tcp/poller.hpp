// A device's epoll set and its timer.
#pragma once

#include <weft/kit/poller.hpp>

namespace weft::tcp {

class Link;

using Clock = kit::Timer::Clock;
using Watched = kit::Watched<Link>;

struct Poller : kit::Poller<Link> {
    kit::Timer timer{*this};
};

} // namespace weft::tcp
