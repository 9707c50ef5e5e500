// The clusters and resources of the tests, both those that only synthesize and those that deploy.

import { fileURLToPath, URL } from "node:url";

import { Duration } from "aws-cdk-lib";
import * as ec2 from "aws-cdk-lib/aws-ec2";
import * as eks from "aws-cdk-lib/aws-eks";
import * as eksV2 from "aws-cdk-lib/aws-eks-v2";
import * as lambda from "aws-cdk-lib/aws-lambda";
import { Asset } from "aws-cdk-lib/aws-s3-assets";

export const CHART = fileURLToPath(new URL("chart", import.meta.url));

export function kubectlLayer(stack) {
  return lambda.LayerVersion.fromLayerVersionArn(stack, "Kubectl", "arn:aws:lambda:us-east-1:111111111111:layer:k:1");
}

/** Each way to have a cluster: the library that it is of, and how to make it. */
export const FLAVOURS = {
  new: {
    library: eks,
    cluster: (stack, props) =>
      new eks.Cluster(stack, "Cluster", {
        version: eks.KubernetesVersion.V1_34,
        authenticationMode: eks.AuthenticationMode.API_AND_CONFIG_MAP,
        kubectlLayer: kubectlLayer(stack),
        ...props,
      }),
  },
  imported: {
    library: eks,
    cluster: (stack, props) => eks.Cluster.fromClusterAttributes(stack, "Cluster", { clusterName: "prod", ...props }),
  },
  "new-v2": {
    library: eksV2,
    cluster: (stack, props) =>
      new eksV2.Cluster(stack, "Cluster", { version: eksV2.KubernetesVersion.V1_34, ...props }),
  },
  "imported-v2": {
    library: eksV2,
    cluster: (stack, props) => eksV2.Cluster.fromClusterAttributes(stack, "Cluster", { clusterName: "prod", ...props }),
  },
};

export function publicVpc(stack) {
  const subnetConfiguration = [{ name: "Public", subnetType: ec2.SubnetType.PUBLIC }];
  return new ec2.Vpc(stack, "Vpc", { subnetConfiguration, restrictDefaultSecurityGroup: false });
}

export function configMap(namespace, name, v) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name }, data: { v } };
}

/** One resource of each of the CDK's four types, as an app that knows nothing of kubefn has them. */
export function addStockResources(stack, library, cluster, namespace, v) {
  const manifest = cluster.addManifest("Manifest", configMap(namespace, "manifest", v));
  cluster.addHelmChart("Chart", {
    chartAsset: new Asset(stack, "ChartAsset", { path: CHART }),
    release: "chart",
    namespace,
    values: { v },
  });
  new library.KubernetesPatch(stack, "Patch", {
    cluster,
    resourceName: "configmap/a",
    resourceNamespace: namespace,
    applyPatch: { data: { v: `patched-${v}` } },
    restorePatch: { data: { v: "1" } },
  });
  const read = new library.KubernetesObjectValue(stack, "Value", {
    cluster,
    objectType: "configmap",
    objectName: "manifest",
    objectNamespace: namespace,
    jsonPath: ".data.v",
    timeout: Duration.seconds(30),
  });
  read.node.addDependency(manifest);
  return read.value;
}
