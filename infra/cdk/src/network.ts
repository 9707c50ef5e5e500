/** Where the functions run. */

import type * as ec2 from "aws-cdk-lib/aws-ec2";
import type * as eks from "aws-cdk-lib/aws-eks";
import type * as eksV2 from "aws-cdk-lib/aws-eks-v2";

export type Cluster = eks.ICluster | eksV2.ICluster;

export interface NetworkProps {
  /**
   * With false, the functions stay outside any VPC, and need the cluster's public endpoint.
   * @default - they are in the cluster's VPC, if that is known and has subnets that are not public
   */
  readonly placeInVpc?: boolean;
  /** @default - the cluster's */
  readonly vpc?: ec2.IVpc;
  /** @default - the cluster's `kubectlPrivateSubnets`, or else the VPC's private subnets, or else its isolated ones */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** @default - the cluster's own */
  readonly securityGroups?: ec2.ISecurityGroup[];
}

export interface Network {
  readonly subnets: ec2.ISubnet[];
  readonly securityGroups: ec2.ISecurityGroup[];
}

/** Both lists are empty for functions that are outside a VPC. */
export function chooseNetwork(cluster: Cluster, props: NetworkProps): Network {
  const isAskedFor = props.placeInVpc === true || Boolean(props.vpc ?? props.vpcSubnets ?? props.securityGroups);
  if (props.placeInVpc === false && isAskedFor) {
    throw new Error("`placeInVpc: false` does not go with `vpc`, `vpcSubnets` or `securityGroups`.");
  }
  const subnets = props.placeInVpc === false ? [] : chooseSubnets(cluster, props);
  if (subnets.length === 0) {
    if (isAskedFor) {
      throw new Error("There is no subnet for kubefn's functions. Give `vpc` and `vpcSubnets`.");
    }
    return { subnets, securityGroups: [] };
  }
  return { subnets, securityGroups: props.securityGroups ?? [securityGroupOf(cluster)] };
}

function chooseSubnets(cluster: Cluster, props: NetworkProps): ec2.ISubnet[] {
  const vpc = props.vpc ?? ifKnown(() => cluster.vpc);
  if (props.vpcSubnets !== undefined) {
    return vpc?.selectSubnets(props.vpcSubnets).subnets ?? props.vpcSubnets.subnets ?? [];
  }
  if (props.vpc === undefined && "kubectlPrivateSubnets" in cluster && cluster.kubectlPrivateSubnets !== undefined) {
    return cluster.kubectlPrivateSubnets;
  }
  if (vpc === undefined) {
    return [];
  }
  return vpc.privateSubnets.length > 0 ? vpc.privateSubnets : vpc.isolatedSubnets;
}

function securityGroupOf(cluster: Cluster): ec2.ISecurityGroup {
  const forKubectl = "kubectlSecurityGroup" in cluster ? cluster.kubectlSecurityGroup : undefined;
  const group = forKubectl ?? ifKnown(() => cluster.clusterSecurityGroup);
  if (group === undefined) {
    throw new Error("kubefn needs `securityGroups`, or a cluster that is imported with `clusterSecurityGroupId`.");
  }
  return group;
}

/** An imported cluster throws when it is asked for an attribute that it was not given. */
function ifKnown<T>(attribute: () => T): T | undefined {
  try {
    return attribute();
  } catch {
    return undefined;
  }
}
