#include "rule.hpp"
#include "rank.hpp"
namespace conform { const Kind &coll_kind() { throw std::runtime_error("collective plugins cannot be checked yet"); } }
