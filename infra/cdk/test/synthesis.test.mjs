// What the constructs synthesize. It needs the kubefn program on PATH, with its two zips.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { App, Fn, RemovalPolicies, Stack } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import * as ec2 from "aws-cdk-lib/aws-ec2";
import * as eks from "aws-cdk-lib/aws-eks";
import * as s3 from "aws-cdk-lib/aws-s3";
import { Kubefn, KubefnModule, KubefnRelease } from "kubefn-cdk";

import { addStockResources, configMap, FLAVOURS, kubectlLayer } from "./apps.mjs";

/** The settings with which each flavour has the CDK's provider, and resources from before kubefn is added. */
function withStockProvider(flavour, stack) {
  const albController = { version: FLAVOURS[flavour].library.AlbControllerVersion.V2_8_2 };
  return {
    new: () => ({ albController }),
    imported: () => ({ kubectlRoleArn: "arn:aws:iam::111111111111:role/kubectl" }),
    "new-v2": () => ({ albController, kubectlProviderOptions: { kubectlLayer: kubectlLayer(stack) } }),
  }[flavour]();
}

function stackWith(flavour, clusterProps = () => ({})) {
  const stack = new Stack(new App(), "Platform");
  return { stack, cluster: FLAVOURS[flavour].cluster(stack, clusterProps(flavour, stack)) };
}

/** `Template` also fails on a cycle among the resources. */
function resourcesOf(stack) {
  return Template.fromStack(stack).toJSON().Resources;
}

function kubectlResources(resources) {
  const isKubectl = ({ Type }) => /^Custom::AWSCDK-EKS-(Kubernetes|Helm)/.test(Type);
  return Object.fromEntries(Object.entries(resources).filter(([, resource]) => isKubectl(resource)));
}

function nestedKubefn(resources) {
  const [id, { Properties }] = Object.entries(resources).find(([, { Properties }]) => Properties?.Parameters?.CodeKey);
  return { token: { "Fn::GetAtt": [id, "Outputs.ServiceToken"] }, parameters: Properties.Parameters };
}

function assertServedByKubefn(resources, count) {
  const served = Object.values(kubectlResources(resources));
  assert.ok(served.length >= count, `only ${served.length} resources`);
  for (const { Properties } of served) {
    assert.deepEqual(Properties.ServiceToken, nestedKubefn(resources).token);
    assert.equal(Properties.RoleArn, undefined);
  }
  const stock = Object.keys(resources).filter((id) => /KubectlProvider|ClusterAdminRoleAccess/.test(id));
  assert.deepEqual(stock, []);
  for (const { DependsOn = [] } of Object.values(resources)) {
    DependsOn.forEach((id) => assert.ok(id in resources, `${id} is depended on, and is missing`));
  }
}

for (const [flavour, { library }] of Object.entries(FLAVOURS)) {
  test(`${flavour}: kubefn answers for each resource, and the CDK's provider is not deployed`, () => {
    const { stack, cluster } = stackWith(flavour);
    new Kubefn(stack, "Kubefn", { cluster, kubectlProvider: true });
    addStockResources(stack, library, cluster, "shop", "1");
    cluster.addHelmChart("Private", { chart: "a", repository: "oci://1.dkr.ecr.us-east-1.amazonaws.com/a" });
    assertServedByKubefn(resourcesOf(stack), 5);
  });
}

for (const flavour of ["new", "imported", "new-v2"]) {
  const synthesize = (kubefnProps) => {
    const { stack, cluster } = stackWith(flavour, withStockProvider);
    addStockResources(stack, FLAVOURS[flavour].library, cluster, "shop", "1");
    new Kubefn(stack, "Kubefn", { cluster, ...kubefnProps });
    return Template.fromStack(stack).toJSON();
  };

  test(`${flavour}: resources from before kubefn, the ALB controller's too, keep their logical ids`, () => {
    const before = kubectlResources(synthesize({}).Resources);
    const after = synthesize({ kubectlProvider: true }).Resources;
    assertServedByKubefn(after, flavour === "imported" ? 4 : 6);
    // So CloudFormation refuses the change on a stack that is deployed, and deletes nothing.
    assert.deepEqual(Object.keys(kubectlResources(after)), Object.keys(before));
  });

  test(`${flavour}: a migration retains, then replaces, and then lets go`, () => {
    const before = kubectlResources(synthesize({}).Resources);
    const [retain, adopt, finished] = ["retain", "adopt", "finished"].map((migration) =>
      synthesize({ kubectlProvider: true, migration }),
    );
    for (const [id, { Type, Properties }] of Object.entries(before)) {
      assert.deepEqual(retain.Resources[id].Properties, Properties);
      assert.equal(retain.Resources[id].DeletionPolicy, "Retain");
      assert.equal(adopt.Resources[id], undefined);
      const successor = adopt.Resources[`${id}Kubefn`];
      assert.equal(successor.DeletionPolicy, "Retain");
      assert.equal(successor.Properties.Overwrite === true, Type.endsWith("KubernetesResource"));
      assert.equal(successor.Properties.Migrating, successor.Properties.Overwrite);
      assert.equal(finished.Resources[`${id}Kubefn`].DeletionPolicy, "Delete");
    }
    assertServedByKubefn(adopt.Resources, 4);
    const marker = Object.values(retain.Resources).find(({ Properties }) => Properties?.Value === "retained");
    assert.ok(Object.values(adopt.Parameters).some(({ Default }) => Default === marker.Properties.Name));
  });
}

test("a resource in another stack is served too, and one of another cluster is not", () => {
  const { stack, cluster } = stackWith("new");
  new Kubefn(stack, "Kubefn", { cluster, kubectlProvider: true });
  const apps = new Stack(stack.node.root, "Apps");
  const other = FLAVOURS.imported.cluster(apps, withStockProvider("imported", apps));
  const manifest = [configMap("shop", "a", "1")];
  new eks.KubernetesManifest(apps, "Ours", { cluster, manifest });
  new eks.KubernetesManifest(apps, "Theirs", { cluster: other, manifest });
  const [ours, theirs] = Object.values(kubectlResources(resourcesOf(apps)));
  assert.match(JSON.stringify(ours.Properties.ServiceToken), /KubefnStack/);
  assert.match(JSON.stringify(theirs.Properties.ServiceToken), /KubectlProvider/);
});

test("a cluster of the same name in another account is left alone", () => {
  const app = new App();
  const [dev, prod] = ["111111111111", "222222222222"].map((account) => {
    const stack = new Stack(app, `In${account}`, { env: { account, region: "us-east-1" } });
    const cluster = FLAVOURS.imported.cluster(stack, withStockProvider("imported", stack));
    cluster.addManifest("Manifest", configMap("shop", "a", "1"));
    return { stack, cluster };
  });
  const props = { cluster: dev.cluster, kubectlProvider: true, migration: "finished" };
  new Kubefn(dev.stack, "Kubefn", props);
  assert.throws(() => new Kubefn(new Stack(new App()), "Second", props), /another Kubefn/);
  assertServedByKubefn(resourcesOf(dev.stack), 1);
  assert.doesNotMatch(JSON.stringify(resourcesOf(prod.stack)), /Kubefn/);
});

test("the first step of a migration exports the token that another stack imports in the second", () => {
  const synthesize = (migration) => {
    const { stack, cluster } = stackWith("new");
    new Kubefn(stack, "Kubefn", { cluster, kubectlProvider: true, migration });
    const apps = new Stack(stack.node.root, "Apps");
    new eks.KubernetesManifest(apps, "Manifest", { cluster, manifest: [configMap("shop", "a", "1")] });
    const [manifest] = Object.values(kubectlResources(resourcesOf(apps)));
    return { outputs: Object.values(Template.fromStack(stack).toJSON().Outputs), manifest };
  };
  const imported = synthesize("adopt").manifest.Properties.ServiceToken["Fn::ImportValue"];
  assert.ok(synthesize("retain").outputs.some(({ Export }) => Export?.Name === imported));
});

test("a release's logical id outlives a rename of its construct and of kubefn's", () => {
  const logicalIds = ["A", "B"].map((name) => {
    const { stack, cluster } = stackWith("imported");
    const kubefn = new Kubefn(stack, `Kubefn${name}`, { cluster });
    new KubefnRelease(stack, `Release${name}`, { kubefn, release: "db", chart: { path: "chart" } });
    return Object.keys(Template.fromStack(stack).findResources("Custom::KubefnRun"));
  });
  assert.deepEqual(logicalIds[0], logicalIds[1]);
});

test("a release keeps its logical id however its cluster is named", () => {
  const logicalIds = ["prod", Fn.importValue("ClusterName")].map((clusterName) => {
    const stack = new Stack(new App(), "Platform");
    const cluster = eks.Cluster.fromClusterAttributes(stack, "Cluster", { clusterName });
    const kubefn = new Kubefn(stack, "Kubefn", { cluster });
    new KubefnRelease(stack, "Release", { kubefn, release: "db", chart: { path: "chart" } });
    return Object.keys(Template.fromStack(stack).findResources("Custom::KubefnRun"));
  });
  assert.deepEqual(logicalIds[0], logicalIds[1]);
});

test("two releases of one name need a discriminator", () => {
  const { stack, cluster } = stackWith("imported");
  const release = { kubefn: new Kubefn(stack, "Kubefn", { cluster }), release: "db", chart: { path: "chart" } };
  new KubefnRelease(stack, "A", release);
  assert.throws(() => new KubefnRelease(stack, "B", release), /`discriminator`/);
  new KubefnRelease(stack, "C", { ...release, discriminator: "eu" });
  RemovalPolicies.of(stack.node.findChild("A")).retain();
  const policies = Object.values(Template.fromStack(stack).findResources("Custom::KubefnRun")).map(
    ({ DeletionPolicy }) => DeletionPolicy,
  );
  assert.deepEqual(policies, ["Retain", "Delete"]);
});

test("the functions are in the cluster's private subnets, with its security group", () => {
  const networkOf = (flavour, clusterProps, kubefnProps) => {
    const { stack, cluster } = stackWith(flavour, clusterProps);
    new Kubefn(stack, "Kubefn", { cluster, ...kubefnProps });
    const { SubnetIds, SecurityGroupIds } = nestedKubefn(resourcesOf(stack)).parameters;
    return JSON.stringify([SubnetIds, SecurityGroupIds]);
  };
  for (const flavour of ["new", "new-v2"]) {
    assert.match(networkOf(flavour), /PrivateSubnet1.*PrivateSubnet2.*ClusterSecurityGroupId/);
    assert.equal(networkOf(flavour, undefined, { placeInVpc: false }), '["",""]');
  }
  assert.equal(networkOf("imported"), '["",""]');
  const inVpc = (_, stack) => ({ vpc: new ec2.Vpc(stack, "Vpc") });
  assert.throws(() => networkOf("imported-v2", inVpc), /needs `securityGroups`/);
  assert.throws(() => networkOf("imported", undefined, { placeInVpc: true }), /no subnet/);
});

test("a module's rights and a grant reach the template", () => {
  const { stack, cluster } = stackWith("imported");
  const run = { shell: "true", env: { TOKEN: "{{kubefn:ssm-secure:/team/token}}" } };
  const spec = { name: "m", clusters: { prod: { eks: "prod" } }, schedules: [{ name: "s", cron: "@daily", run }] };
  const kubefn = new Kubefn(stack, "Kubefn", { cluster, module: new KubefnModule(stack, "Module", spec) });
  s3.Bucket.fromBucketName(stack, "Backups", "backups").grantPut(kubefn);
  assert.match(JSON.stringify(resourcesOf(stack)), /s3:PutObject.*:s3:::backups/);

  const staged = join(stack.node.root.outdir, kubefn.node.findChild("Template").assetPath);
  const template = JSON.parse(readFileSync(staged, "utf8"));
  assert.equal(template.Parameters.Schedules.Default, "on");
  assert.deepEqual(template.Resources.ModuleReferences1.Properties.PolicyDocument.Statement[0].Resource, [
    { "Fn::Sub": "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/team/token" },
  ]);
});

test("what cannot work is refused during synthesis", () => {
  const { stack, cluster } = stackWith("new", () => ({ authenticationMode: undefined }));
  assert.throws(() => new Kubefn(stack, "A", { cluster }), /authenticationMode/);
  const props = { cluster, parameters: { AccessEntries: "off" } };
  assert.throws(() => new Kubefn(stack, "B", { ...props, migration: "adopt" }), /needs `kubectlProvider/);
  assert.throws(() => new Kubefn(stack, "C", { ...props, cli: "no-such-kubefn" }), /could not be started/);

  const clusters = { prod: { eks: cluster.clusterName } };
  assert.throws(() => new KubefnModule(stack, "D", { name: "m", clusters }), /cannot hold a token/);
  const schedules = [{ name: "s", cron: "never", run: { rhai: "1" } }];
  const module = new KubefnModule(stack, "E", { name: "m", clusters: {}, schedules });
  assert.throws(() => new Kubefn(stack, "F", { ...props, module }), /cron/);

  const release = { kubefn: new Kubefn(stack, "G", props), release: cluster.clusterName, chart: { path: "chart" } };
  assert.throws(() => new KubefnRelease(stack, "H", release), /cannot be tokens/);
});
