// The start and end of the tools interface, and its categories. Weft has no enumerations and no events.
#include "tools.hpp"

#include "processes/runtime.hpp"

#include <numeric>

namespace weft::mpi {
namespace {

constinit std::mutex tools_mutex;
constinit int tool_users = 0;

void T_init_thread(int required, int *provided) {
    const Lock lock(tools_mutex);
    if (required == MPI_THREAD_MULTIPLE) { expect_threads(); }
    give(provided, std::clamp<int>(required, MPI_THREAD_SINGLE, highest_thread_level()));
    ++tool_users;
}

void T_finalize() {
    const ToolCall call;
    if (--tool_users == 0) { clear_performance_variables(); }
}

/// Serves each function that takes one of the things of which there are none.
template <int code> void refuse(auto...) {
    const ToolCall call;
    fail(code, "Weft has no such thing");
}

void count_none(int *count) {
    const ToolCall call;
    needed(count) = 0;
}

enum Category { settings_category, counters_category, category_count };

const std::pair<const char *, const char *> categories[] = {
    {"settings", "The WEFT_* settings of the core and of each plugin"},
    {"counters", "What this process has sent, and what it holds"},
};

int control_count(int category) {
    return valid_index(category, category_count) == settings_category ? setting_count() : 0;
}
int performance_count(int category) {
    return valid_index(category, category_count) == counters_category ? counters().size() : 0;
}

void T_category_get_num(int *count) {
    const ToolCall call;
    needed(count) = category_count;
}

void T_category_get_index(const char *name, int *index) {
    const ToolCall call;
    const auto *found = std::ranges::find(categories, std::string_view(&needed(name)),
                                          [](auto &one) { return one.first; });
    if (found == std::end(categories)) { fail(MPI_T_ERR_INVALID_NAME, "no category has that name"); }
    needed(index) = found - categories;
}

void T_category_get_info(int index, char *name, int *name_length, char *help, int *help_length,
                         int *controls, int *performances, int *children) {
    const ToolCall call;
    give(controls, control_count(index));
    give(performances, performance_count(index));
    give(children, 0);
    give_text(name, name_length, categories[index].first);
    give_text(help, help_length, categories[index].second);
}

int no_members(int category) {
    valid_index(category, category_count);
    return 0;
}

void T_category_get_num_events(int index, int *count) {
    const ToolCall call;
    needed(count) = no_members(index);
}

template <int (*count)(int)> void list_members(int category, int capacity, int *indices) {
    const ToolCall call;
    if (const int listed = std::min(capacity, count(category)); listed > 0) {
        std::iota(&needed(indices), indices + listed, 0);
    }
}

} // namespace

ToolCall::ToolCall() : lock_(tools_mutex) {
    if (tool_users == 0) { fail(MPI_T_ERR_NOT_INITIALIZED, "MPI_T_init_thread has not been called"); }
}

} // namespace weft::mpi

#include "tools/tools.inc"
