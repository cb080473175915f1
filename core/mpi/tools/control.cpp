// Control variables, which are Weft's settings. A handle is a variable's index, and holds nothing.
#include "tools.hpp"

#include <cstring>
#include <string>

namespace weft::mpi {
namespace {

/// The count of a variable that is text.
constexpr size_t text_capacity = 4096;
constexpr uintptr_t first_control_handle = 0x1000;

weft_setting setting_at(int index) {
    weft_setting setting{};
    check(weft_setting_get(valid_index(index, setting_count()), &setting));
    return setting;
}

int index_of(MPI_T_cvar_handle handle) {
    const uintptr_t index = bits(handle) - first_control_handle;
    if (index >= static_cast<size_t>(setting_count())) {
        fail(MPI_T_ERR_INVALID_HANDLE, "it is no variable's");
    }
    return index;
}

void T_cvar_get_num(int *count) {
    const ToolCall call;
    needed(count) = setting_count();
}

void T_cvar_get_index(const char *name, int *result) {
    const ToolCall call;
    for (int index = 0; index < setting_count(); ++index) {
        if (strcmp(setting_at(index).name, &needed(name)) != 0) { continue; }
        needed(result) = index;
        return;
    }
    fail(MPI_T_ERR_INVALID_NAME, "no setting has that name");
}

void T_cvar_get_info(int index, char *name, int *name_length, int *verbosity, MPI_Datatype *type,
                     MPI_T_enum *values, char *help, int *help_length, int *binding, int *scope) {
    const ToolCall call;
    const weft_setting setting = setting_at(index);
    give_text(name, name_length, setting.name);
    give_text(help, help_length, setting.help);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(type, setting.is_number ? MPI_COUNT : MPI_CHAR);
    give(values, MPI_T_ENUM_NULL);
    give(binding, MPI_T_BIND_NO_OBJECT);
    give(scope, MPI_T_SCOPE_ALL_EQ);
}

void T_cvar_handle_alloc(int index, void *, MPI_T_cvar_handle *handle, int *count) {
    const ToolCall call;
    needed(count) = setting_at(index).is_number ? 1 : text_capacity;
    needed(handle) = from_bits<MPI_T_cvar_handle>(first_control_handle + index);
}

void T_cvar_handle_free(MPI_T_cvar_handle *handle) {
    const ToolCall call;
    index_of(needed(handle));
    *handle = MPI_T_CVAR_HANDLE_NULL;
}

void T_cvar_read(MPI_T_cvar_handle handle, void *value) {
    const ToolCall call;
    const weft_setting setting = setting_at(index_of(handle));
    if (setting.is_number) {
        needed(static_cast<MPI_Count *>(value)) = setting.number;
    } else {
        copy_text(setting.text, &needed(static_cast<char *>(value)), text_capacity);
    }
}

void T_cvar_write(MPI_T_cvar_handle handle, const void *value) {
    const ToolCall call;
    const int index = index_of(handle);
    const std::string text = setting_at(index).is_number
                                 ? std::to_string(needed(static_cast<const MPI_Count *>(value)))
                                 : &needed(static_cast<const char *>(value));
    if (const weft_error error = weft_setting_set(index, text.c_str())) {
        fail(error == WEFT_ERR_STATE ? MPI_T_ERR_CVAR_SET_NEVER : MPI_T_ERR_INVALID, "%s",
             weft_error_message());
    }
}

} // namespace

int setting_count() {
    int count = 0;
    if (weft_setting_count(&count)) { fail(MPI_T_ERR_CANNOT_INIT, "%s", weft_error_message()); }
    return count;
}

} // namespace weft::mpi

#include "tools/control.inc"
