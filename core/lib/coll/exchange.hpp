// The core's own collective, with which members agree on things before any plugin is involved.
#pragma once

#include <string>
#include <vector>

#include "coll/call.hpp"

namespace weft {

/// No message of a plugin has it, though those may follow in the same context.
constexpr int exchange_tag = 1;

/// Makes `first` stand for the members of `next` too, which follow its own.
using Merge = void (*)(std::string &first, std::string_view next);

/// Replaces each member's text by the merger of all.
kit::Task merge_all(Call &call, std::string &text, Merge merge_next);
kit::Task concatenate_all(Call &call, std::string &text);

/// Gives every member, of both groups, every member's text, of any length.
kit::Task gather_all(Call &call, std::string own, std::vector<std::string> &all);

/// The same for the first member alone.
kit::Task gather(Call &call, std::string own, std::vector<std::string> &all);

/// Runs `work` as a blocking call, which reports show under `name`. Throws an Error.
void run_own_call(Collectives &collectives, Comm &comm, const char *name,
                  const std::function<kit::Task(Call &)> &work);

/// gather_all as such a call.
std::vector<std::string> exchange(Collectives &collectives, Comm &comm, const char *name,
                                  std::string own);

/// What comes before a program's call: agreeing on the plugins once, and WEFT_CHECK.
kit::Task prepare_call(Call &call);

} // namespace weft
