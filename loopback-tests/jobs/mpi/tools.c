/* The tools interface. */
#include "tools.h"

#define GIVES(code, call) CHECK((call) == (code))
#define WORKS(call) GIVES(MPI_SUCCESS, call)

static void check_categories(int settings) {
    char name[4];
    int count = 0, index = -1, length = sizeof name, controls = 0, members[2] = {-1, -1};
    WORKS(MPI_T_category_get_num(&count));
    WORKS(MPI_T_category_get_index("settings", &index));
    WORKS(MPI_T_category_get_info(index, name, &length, NULL, NULL, &controls, NULL, NULL));
    CHECK(count == 2 && controls == settings && strcmp(name, "set") == 0);
    WORKS(MPI_T_category_get_pvars(index, 2, members));
    WORKS(MPI_T_category_get_categories(index, 2, members));
    WORKS(MPI_T_category_get_events(index, 2, members));
    WORKS(MPI_T_category_get_cvars(index, 1, members));
    CHECK_INTS(members, 0, -1);
    WORKS(MPI_T_category_get_num_events(index, &count));
    WORKS(MPI_T_category_changed(&index));
    CHECK(count == 0);
}

static void check_that_there_are_no_events(void) {
    const int index = MPI_T_ERR_INVALID_INDEX, handle = MPI_T_ERR_INVALID_HANDLE;
    const MPI_T_cb_safety any = MPI_T_CB_REQUIRE_NONE;
    int events = 1, sources = 1;
    WORKS(MPI_T_event_get_num(&events));
    WORKS(MPI_T_source_get_num(&sources));
    CHECK(events == 0 && sources == 0);
    GIVES(MPI_T_ERR_INVALID_NAME, MPI_T_event_get_index("any", &events));
    GIVES(index, MPI_T_event_get_info(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    GIVES(index, MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, NULL));
    GIVES(index, MPI_T_source_get_info(0, 0, 0, 0, 0, 0, 0, 0, 0));
    GIVES(index, MPI_T_source_get_timestamp(0, NULL));
    GIVES(handle, MPI_T_event_handle_free(NULL, NULL, NULL));
    GIVES(handle, MPI_T_event_handle_set_info(NULL, MPI_INFO_NULL));
    GIVES(handle, MPI_T_event_handle_get_info(NULL, NULL));
    GIVES(handle, MPI_T_event_register_callback(NULL, any, MPI_INFO_NULL, NULL, NULL));
    GIVES(handle, MPI_T_event_callback_set_info(NULL, any, MPI_INFO_NULL));
    GIVES(handle, MPI_T_event_callback_get_info(NULL, any, NULL));
    GIVES(handle, MPI_T_event_set_dropped_handler(NULL, NULL));
    GIVES(handle, MPI_T_event_read(NULL, 0, NULL));
    GIVES(handle, MPI_T_event_copy(NULL, NULL));
    GIVES(handle, MPI_T_event_get_source(NULL, NULL));
    GIVES(handle, MPI_T_event_get_timestamp(NULL, NULL));
    GIVES(handle, MPI_T_enum_get_info(MPI_T_ENUM_NULL, NULL, NULL, NULL));
    GIVES(handle, MPI_T_enum_get_item(MPI_T_ENUM_NULL, 0, NULL, NULL, NULL));
}

static MPI_T_cvar_handle setting(const char *name, MPI_Datatype expected) {
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    int index = 0, count = 0, length = 0;
    WORKS(MPI_T_cvar_get_index(name, &index));
    WORKS(MPI_T_cvar_get_info(index, NULL, &length, NULL, &type, NULL, NULL, NULL, NULL, NULL));
    WORKS(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK(type == expected && length == (int)strlen(name) + 1 && count > 0);
    return handle;
}

void check_settings(int initialized) {
    int provided = 0, count = 0;
    char text[4096];
    MPI_Count value = 0;
    GIVES(MPI_T_ERR_NOT_INITIALIZED, MPI_T_cvar_get_num(&count));
    WORKS(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    WORKS(MPI_T_cvar_get_num(&count));
    check_categories(count);
    check_that_there_are_no_events();

    MPI_T_cvar_handle stats = setting("WEFT_STATS", MPI_COUNT);
    GIVES(initialized ? MPI_T_ERR_CVAR_SET_NEVER : MPI_T_ERR_INVALID,
          MPI_T_cvar_write(stats, &(MPI_Count){7}));
    if (!initialized) { WORKS(MPI_T_cvar_write(stats, &(MPI_Count){1})); }
    WORKS(MPI_T_cvar_read(stats, &value));
    CHECK(value == 1);
    WORKS(MPI_T_cvar_handle_free(&stats));
    WORKS(MPI_T_cvar_read(setting("WEFT_TRANSPORT_TCP_IF_INCLUDE", MPI_CHAR), text));
    CHECK(strcmp(text, "lo") == 0);
    GIVES(MPI_T_ERR_INVALID_NAME, MPI_T_cvar_get_index("WEFT_MODEX_HIER_KEY", &count));
    WORKS(MPI_T_finalize());
}

static MPI_T_pvar_handle counter(MPI_T_pvar_session session, const char *name, int kind) {
    MPI_T_pvar_handle handle;
    MPI_Datatype type;
    int index = 0, count = 0;
    WORKS(MPI_T_pvar_get_num(&count));
    WORKS(MPI_T_pvar_get_index(name, kind, &index));
    WORKS(MPI_T_pvar_get_info(index, 0, 0, 0, 0, &type, 0, 0, 0, 0, 0, 0, 0));
    CHECK(index < count && type == MPI_UNSIGNED_LONG_LONG);
    WORKS(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static void echo(void) {
    char sent[100] = "", got[100];
    MPI_Sendrecv(sent, 100, MPI_CHAR, 0, 0, got, 100, MPI_CHAR, 0, 0, MPI_COMM_SELF, IGNORE);
}

void check_counters(void) {
    MPI_T_pvar_session session;
    MPI_Request request;
    unsigned long long value = 0;
    int provided = 0;
    WORKS(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    WORKS(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle bytes = counter(session, "weft_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle posted = counter(session, "weft_posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    echo();
    WORKS(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    echo(), echo();
    WORKS(MPI_T_pvar_readreset(session, bytes, &value));
    CHECK(value == 200);
    WORKS(MPI_T_pvar_write(session, bytes, &(unsigned long long){5}));
    echo();
    WORKS(MPI_T_pvar_stop(session, bytes));
    echo();
    WORKS(MPI_T_pvar_read(session, bytes, &value));
    CHECK(value == 105);

    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    WORKS(MPI_T_pvar_read(session, posted, &value));
    CHECK(value == 1);
    MPI_Cancel(&request), MPI_Wait(&request, IGNORE);
    GIVES(MPI_T_ERR_PVAR_NO_WRITE, MPI_T_pvar_reset(session, posted));
    WORKS(MPI_T_pvar_handle_free(session, &bytes));
    GIVES(MPI_T_ERR_INVALID_HANDLE, MPI_T_pvar_read(session, bytes, &value));
    WORKS(MPI_T_pvar_session_free(&session));
    WORKS(MPI_T_finalize());
}
