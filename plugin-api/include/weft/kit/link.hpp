// Turns a link's class into the table of the extension "link/1".
//
//   class Link {
//       void inspect(weft_link_report &);
//       void abandon();  // optional
//   };
#pragma once

#include <weft/plugin/ext/link.h>

#include <exception>

namespace weft::kit {

/// A call that throws, as for want of memory, has done what it could.
template <class Link> constexpr weft_link_ops make_link_ops() {
    weft_link_ops ops{};
    ops.size = sizeof ops;
    ops.inspect = [](weft_device *, weft_link *link, weft_link_report *report) {
        try {
            reinterpret_cast<Link *>(link)->inspect(*report);
        } catch (const std::exception &) { return; }
    };
    if constexpr (requires(Link &link) { link.abandon(); }) {
        ops.abandon = [](weft_device *, weft_link *link) {
            try {
                reinterpret_cast<Link *>(link)->abandon();
            } catch (const std::exception &) { return; }
        };
    }
    return ops;
}

template <class Link> inline constexpr weft_link_ops link_ops = make_link_ops<Link>();

} // namespace weft::kit
