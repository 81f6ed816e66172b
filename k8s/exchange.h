#pragma once

#include "k8s/client.h"
#include "k8s/connection_pool.h"

namespace ebb::k8s {

/// One try of `Client::stream`, with these secrets. The fence may be empty.
ApiResult<> exchange(ConnectionPool& pool, const Request& request,
                     const std::shared_ptr<const Secrets>& secrets, const Client::Fence& fence,
                     const Client::Receiver& receive, const std::stop_token& stop);

}  // namespace ebb::k8s
