/** What the typed resources share. */

import { CustomResource } from "aws-cdk-lib";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { Construct } from "constructs";

import type { LocalDirectory, Source } from "./command";
import type { Kubefn } from "./kubefn";

/** A custom resource that kubefn answers, once its cluster is ready for kubectl. */
export function customResource(
  scope: Construct,
  kubefn: Kubefn,
  resourceType: string,
  properties: Record<string, unknown>,
): CustomResource {
  const resource = new CustomResource(scope, "Resource", {
    serviceToken: kubefn.serviceToken,
    resourceType,
    properties,
  });
  // A new cluster's barrier waits for its Fargate profiles, without which no pod would start.
  const barrier = kubefn.cluster.node.tryFindChild("KubectlReadyBarrier");
  if (barrier !== undefined) {
    resource.node.addDependency(barrier);
  }
  return resource;
}

/** A command's `cluster`. */
export function clusterOf(kubefn: Kubefn): { eks: string } {
  return { eks: kubefn.cluster.clusterName };
}

/** A source as the function takes it. A local directory becomes an asset. */
export function sourceOf(scope: Construct, source: Source | LocalDirectory): Source {
  if (!("directory" in source)) {
    return source;
  }
  const asset = new Asset(scope, "Source", { path: source.directory });
  return { s3: asset.s3ObjectUrl };
}
