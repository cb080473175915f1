// Draws for RapidCheck's properties.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

/// Evenly from a closed range, whatever size RapidCheck has reached.
inline int pick(int least, int most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}
