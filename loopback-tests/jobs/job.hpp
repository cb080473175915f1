// For tests that all ranks of a job run in step.
#pragma once

#include <gtest/gtest.h>
#include <weft/weft.h>

#define ASSERT_OK(call) ASSERT_EQ(call, WEFT_SUCCESS) << weft_error_message()
#define EXPECT_OK(call) EXPECT_EQ(call, WEFT_SUCCESS) << weft_error_message()

inline int world_rank() { return weft_comm_rank(weft_world()); }
inline int world_size() { return weft_comm_size(weft_world()); }
