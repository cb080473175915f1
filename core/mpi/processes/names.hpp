// Published service names. Each is a link in ~/.weft/names whose target is the port, so that jobs of
// one user find each other under any launcher, wherever they share a home folder.
#pragma once

#include <string>

namespace weft::mpi {

/// These throw std::system_error. A name that exists is replaced, since its job may have died.
void publish(const std::string &service, const std::string &port);
std::string published_port(const std::string &service);
void unpublish(const std::string &service);

/// Withdraws what this process published and left.
void unpublish_all();

} // namespace weft::mpi
