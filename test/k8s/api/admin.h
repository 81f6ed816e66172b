#pragma once

#include "k8s/calls.h"
#include "k8s/manifest.h"
#include "test/fixture/control_plane.h"

namespace ebb::test {

/// The shared API server, and an administrator's client. `plane` is null when the test is skipped.
struct Admin {
  sandbox::ControlPlane* plane = sharedControlPlane({.controllers = {}});
  k8s::Client client{plane == nullptr ? k8s::ClusterConfig{} : as({.token = {plane->adminToken()}})};

  /// `config`, pointed at the server.
  k8s::ClusterConfig as(k8s::ClusterConfig config) const {
    config.server = plane->server();
    if (config.certificateAuthority.empty()) config.certificateAuthority.file = plane->caFile();
    return config;
  }

  /// Returns the metadata of the last object.
  k8s::ObjectMeta apply(const std::string& yaml) const {
    std::string reply;
    for (const auto& manifest : must(k8s::parseManifests(yaml, "test")))
      reply = must(k8s::apply(client, manifest.object, "test"));
    return must(k8s::parseObject<k8s::RawObject>(reply)).meta;
  }

  k8s::ObjectMeta addPod(const std::string& name, const std::string& group = "none") const {
    return apply("{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", labels: {group: " + group +
                 "}}, spec: {serviceAccountName: default, containers: [{name: c, image: none}]}}");
  }
};

}  // namespace ebb::test
