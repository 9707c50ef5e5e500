/**
 * All that depends on how aws-cdk-lib builds its kubectl provider.
 *
 * A new cluster takes no provider from outside, and makes some resources in its constructor. So the provider is
 * changed afterwards. The tests synthesize each kind of cluster, and fail if the library has moved any of this.
 */

import { CfnElement, type CfnResource, Names } from "aws-cdk-lib";
import * as eks from "aws-cdk-lib/aws-eks";
import type * as iam from "aws-cdk-lib/aws-iam";
import type { IConstruct } from "constructs";

import type { Cluster } from "./network";

/**
 * A custom resource's properties, which can be changed in place.
 *
 * An override would not do: the value that it hides is still resolved, and refers to the provider that is gone.
 */
export function propertiesOf(resource: CfnResource): Record<string, unknown> {
  const { _cfnProperties: properties } = resource as unknown as { _cfnProperties?: Record<string, unknown> };
  if (properties?.ServiceToken === undefined) {
    throw new Error(`${resource.node.path}: kubefn-cdk does not support this version of aws-cdk-lib.`);
  }
  return properties;
}

/** Gives the cluster a provider, without which `aws-eks-v2` and an imported cluster refuse to add a resource. */
export function setProvider(cluster: Cluster, serviceToken: string, role: iam.IRole): void {
  // The role is `handlerRole` to `aws-eks`, and `role` to `aws-eks-v2`.
  const provider = { serviceToken, role, handlerRole: role };
  Object.defineProperty(cluster, "kubectlProvider", { value: provider });
}

/** The service tokens of the providers that the cluster has. */
export function stockTokens(cluster: Cluster): string[] {
  const given = cluster.kubectlProvider === undefined ? [] : [cluster.kubectlProvider];
  return [...given, ...nestedProviders(cluster)].map((provider) => provider.serviceToken);
}

/** Takes the CDK's own provider out of the app, if the cluster has one. */
export function removeStockProvider(cluster: Cluster): void {
  for (const provider of nestedProviders(cluster)) {
    detach(provider);
    detach(provider.nestedStackResource);
  }
  // These two are of `aws-eks-v2`. Other constructs depend on them, so they stay, with nothing left in them.
  for (const id of ["KubectlProvider", "ClusterAdminRoleAccess"]) {
    const parts = cluster.node.tryFindChild(id)?.node.findAll() ?? [];
    parts.filter((part) => CfnElement.isCfnElement(part)).forEach(detach);
  }
}

/** In `aws-eks` a provider is a nested stack: beside a new cluster, or in each stack that uses an imported one. */
function nestedProviders(cluster: Cluster): eks.KubectlProvider[] {
  const isNew = cluster instanceof eks.Cluster;
  const id = isNew ? "@aws-cdk/aws-eks.KubectlProvider" : `${Names.nodeUniqueId(cluster.node)}-KubectlProvider`;
  const scopes = isNew ? [cluster.stack] : cluster.node.root.node.findAll();
  return scopes.map((scope) => scope.node.tryFindChild(id)).filter((found) => found instanceof eks.KubectlProvider);
}

function detach(construct: IConstruct | undefined): void {
  construct?.node.scope?.node.tryRemoveChild(construct.node.id);
}
