/** Putting kubefn in the place of the CDK's kubectl provider, and moving a deployed stack over. */

import { Aspects, CfnParameter, CfnResource, RemovalPolicy, Stack, Stage } from "aws-cdk-lib";
import * as iam from "aws-cdk-lib/aws-iam";
import * as ssm from "aws-cdk-lib/aws-ssm";
import type { IConstruct } from "constructs";

import type { Kubefn } from "./kubefn";
import type { Cluster } from "./network";
import { propertiesOf, removeStockProvider, setProvider, stockTokens } from "./stock";

/**
 * CloudFormation refuses to change a resource's service token, so each resource must be replaced, and the old one's
 * Delete would take the live objects with it. Deploy these steps in order:
 *
 * 1. `retain` keeps the CDK's provider, and marks its resources to be retained.
 * 2. `adopt` replaces them with kubefn's, which take the live objects over. It fails early unless step 1 was deployed.
 * 3. `finished` lets the resources delete their objects again. It stays for good, since the logical ids depend on it.
 */
export type Migration = "retain" | "adopt" | "finished";

const MANIFEST_TYPE = "Custom::AWSCDK-EKS-KubernetesResource";
const KUBECTL_TYPES = [
  MANIFEST_TYPE,
  "Custom::AWSCDK-EKS-HelmChart",
  "Custom::AWSCDK-EKS-KubernetesPatch",
  "Custom::AWSCDK-EKS-KubernetesObjectValue",
];

const served = new WeakSet<Cluster>();

/** Has kubefn answer for the cluster's kubectl resources: those that exist, and those that are added later. */
export function becomeProvider(kubefn: Kubefn, migration: Migration | undefined): void {
  const { cluster } = kubefn;
  if (served.has(cluster)) {
    throw new Error(`${cluster.node.path} has another Kubefn as its kubectl provider.`);
  }
  served.add(cluster);
  // Clusters in other accounts may have the same name, so a resource must have one of this one's providers too.
  const tokens = [kubefn.serviceToken, ...stockTokens(cluster)];
  const isOfCluster = (resource: CfnResource): boolean => {
    const { ClusterName: name, ServiceToken: token } = propertiesOf(resource);
    if (name !== cluster.clusterName) {
      return false;
    }
    // While the CDK's provider stays, each new stack may get one more. Looking for it walks the whole app.
    return tokens.includes(token as string) || stockTokens(cluster).includes(token as string);
  };
  if (migration !== "retain") {
    removeStockProvider(cluster);
    // The role can read every asset already, so a chart's grant has nothing to add.
    const role = iam.Role.fromRoleArn(kubefn, "StackRole", kubefn.output("StackRoleArn"), { mutable: false });
    setProvider(cluster, kubefn.serviceToken, role);
  }

  const guardedStacks = new Set<Stack>();
  const visit = (construct: IConstruct): void => {
    if (!isKubectlResource(construct) || !isOfCluster(construct)) {
      return;
    }
    if (migration !== "retain") {
      redirect(construct, kubefn.serviceToken);
    }
    if (migration === undefined) {
      return;
    }
    migrate(construct, migration);
    const stack = Stack.of(construct);
    if (!guardedStacks.has(stack)) {
      guardedStacks.add(stack);
      guardOrderOfSteps(stack, kubefn, migration);
      // That stack takes the next step before kubefn's own does, and must then find the token exported.
      if (migration === "retain" && stack !== Stack.of(kubefn)) {
        Stack.of(kubefn).exportValue(kubefn.serviceToken);
      }
    }
  };
  Aspects.of(Stage.of(kubefn) ?? kubefn.node.root).add({ visit });
}

function isKubectlResource(construct: IConstruct): construct is CfnResource {
  return CfnResource.isCfnResource(construct) && KUBECTL_TYPES.includes(construct.cfnResourceType);
}

function redirect(resource: CfnResource, serviceToken: string): void {
  const properties = propertiesOf(resource);
  properties.ServiceToken = serviceToken;
  // kubefn has an access entry of its own, and the cluster's creation role does not trust it.
  delete properties.RoleArn;
}

function migrate(resource: CfnResource, migration: Migration): void {
  // In the second step it is the rollback that must not delete anything.
  if (migration !== "finished") {
    resource.applyRemovalPolicy(RemovalPolicy.RETAIN);
  }
  if (migration !== "retain") {
    const logicalId = Stack.of(resource).resolve(resource.logicalId) as string;
    resource.overrideLogicalId(`${logicalId}Kubefn`);
  }
  if (migration === "adopt" && resource.cfnResourceType === MANIFEST_TYPE) {
    resource.addPropertyOverride("Overwrite", true);
    resource.addPropertyOverride("Migrating", true);
  }
}

/** The first step leaves a parameter in Systems Manager, without which CloudFormation does not start the second. */
function guardOrderOfSteps(stack: Stack, kubefn: Kubefn, migration: Migration): void {
  if (migration === "finished") {
    return;
  }
  const id = `KubefnRetained${kubefn.node.addr}`;
  const name = `/kubefn/deploy-migration-retain-first/${kubefn.name}/${stack.node.addr}`;
  let value = "retained";
  if (migration === "adopt") {
    const type = "AWS::SSM::Parameter::Value<String>";
    value = new CfnParameter(stack, `${id}Check`, { type, default: name }).valueAsString;
  }
  const description = "This stack's kubectl resources are retained, and so can be replaced with kubefn's.";
  new ssm.CfnParameter(stack, id, { name, type: "String", value, description });
}
