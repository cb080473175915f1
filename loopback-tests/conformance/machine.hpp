// The machine that the suite runs on, for a report that is sent to others.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace conform {

/// The kernel, system and processor, and the limit on locked memory.
nlohmann::ordered_json describe_machine();

/// Each adapter's model, driver, firmware and ports, but no address, GUID or serial number.
nlohmann::ordered_json describe_adapters();

} // namespace conform
