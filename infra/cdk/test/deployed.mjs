// The app that the integration tests deploy on MiniStack. The variable SCENE says what it holds.

import { env } from "node:process";

import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { SubnetType } from "aws-cdk-lib/aws-ec2";
import * as eksV2 from "aws-cdk-lib/aws-eks-v2";
import * as iam from "aws-cdk-lib/aws-iam";
import { Kubefn, KubefnModule, KubefnRelease, KubefnRun, KubefnSync } from "kubefn-cdk";

import { addStockResources, CHART, configMap, FLAVOURS, publicVpc } from "./apps.mjs";

const { name, flavour, namespace, v, typed, migration, earlierProvider } = JSON.parse(env.SCENE);
const stack = new Stack(new App(), name);

function clusterProps() {
  if (flavour === "new-v2") {
    return { clusterName: name, vpc: publicVpc(stack), vpcSubnets: [{ subnetType: SubnetType.PUBLIC }] };
  }
  if (earlierProvider === undefined) {
    return {};
  }
  const role = iam.Role.fromRoleName(stack, "EarlierRole", "earlier", { mutable: false });
  const attributes = { serviceToken: earlierProvider, role };
  return { kubectlProvider: eksV2.KubectlProvider.fromKubectlProviderAttributes(stack, "Earlier", attributes) };
}

function addTypedResources(kubefn) {
  new KubefnSync(stack, "Objects", { kubefn, manifests: [configMap(namespace, `sync-${v}`, v)] });
  new KubefnSync(stack, "Folder", {
    kubefn,
    manifests: { directory: CHART },
    releaseName: "folder",
    namespace,
    values: { v },
  });
  // The construct is renamed by each update, and the release is not.
  new KubefnRelease(stack, `Release${v}`, {
    kubefn,
    release: "release",
    namespace,
    chart: { directory: CHART },
    values: { v },
  });
  const run = new KubefnRun(stack, "Run", {
    kubefn,
    onCreate: { kubectl: `create configmap run --from-literal=v=${v}`, namespace },
    onUpdate: { kubectl: ["patch", "configmap", "run", "--patch", JSON.stringify({ data: { v } })], namespace },
    onDelete: { kubectl: "delete configmap run", namespace },
  });
  new CfnOutput(stack, "Result", { value: run.result });
}

const { library, cluster: makeCluster } = FLAVOURS[flavour];
const cluster = makeCluster(stack, clusterProps());
if (earlierProvider === undefined || migration !== undefined) {
  const schedules = [{ name: "yearly", cron: "0 0 1 1 *", run: { kubectl: "get namespaces" } }];
  const spec = { name: "platform", clusters: { prod: { eks: "prod" } }, schedules };
  const module = typed ? new KubefnModule(stack, "Module", spec) : undefined;
  const kubefn = new Kubefn(stack, "Kubefn", {
    cluster,
    name: `kubefn-${name}`,
    module,
    kubectlProvider: true,
    migration,
  });
  if (typed) {
    addTypedResources(kubefn);
  }
}
new CfnOutput(stack, "Read", { value: addStockResources(stack, library, cluster, namespace, v) });
