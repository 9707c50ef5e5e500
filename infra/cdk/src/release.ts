import { createHash } from "node:crypto";

import { type CfnResource, Duration, Stack, Token } from "aws-cdk-lib";
import { Construct } from "constructs";

import type { Guard, LocalDirectory, Source, Values } from "./command";
import type { Kubefn } from "./kubefn";
import { clusterOf, customResource, sourceOf } from "./resource";

export interface KubefnReleaseProps {
  readonly kubefn: Kubefn;
  /** The release's name. With the namespace it is the resource's identity, so neither may be a token. */
  readonly release: string;
  /** @default "default" */
  readonly namespace?: string;
  readonly chart: Source | LocalDirectory;
  readonly values?: Values;
  readonly createNamespace?: boolean;
  /** Wait until the objects are ready, and on deletion until they are gone. */
  readonly wait?: boolean;
  /** If an upgrade fails, have helm go back to the last good revision. */
  readonly atomic?: boolean;
  readonly skipCrds?: boolean;
  readonly guard?: Guard;
  /** @default - 10 minutes */
  readonly timeout?: Duration;
}

/** A Helm release. */
export class KubefnRelease extends Construct {
  constructor(scope: Construct, id: string, props: KubefnReleaseProps) {
    super(scope, id);
    const { kubefn, release, namespace = "default", wait } = props;
    if (Token.isUnresolved(release) || Token.isUnresolved(namespace)) {
      throw new Error(`${this.node.path}: \`release\` and \`namespace\` cannot be tokens.`);
    }
    const seconds = (props.timeout ?? Duration.minutes(10)).toSeconds();
    const options = { cluster: clusterOf(kubefn), namespace, guard: props.guard, timeout: `${seconds.toString()}s` };
    const helm = {
      release,
      chart: sourceOf(this, props.chart),
      values: props.values && Stack.of(this).toJsonString(props.values),
      createNamespace: props.createNamespace,
      wait,
      atomic: props.atomic,
      skipCrds: props.skipCrds,
    };
    const resource = customResource(this, kubefn, "Custom::KubefnRun", {
      // No `OnDelete` follows a Create that fails, so it must leave nothing.
      OnCreate: { ...options, helm, onFailure: "rollback" },
      OnUpdate: { ...options, helm },
      OnDelete: { ...options, helm: { release, wait, delete: true } },
    });

    // So a renamed construct keeps its release, and a renamed release is installed before the old one is removed.
    const { clusterName, node } = kubefn.cluster;
    const cluster = Token.isUnresolved(clusterName) ? node.addr : clusterName;
    const identity = createHash("sha256").update(`${cluster} ${namespace} ${release}`).digest("hex");
    const logicalId = `Release${release.replace(/[^a-z0-9]/g, "")}${identity.slice(0, 8).toUpperCase()}`;
    (resource.node.defaultChild as CfnResource).overrideLogicalId(logicalId);
  }
}
