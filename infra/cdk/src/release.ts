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
  /**
   * Tells apart two releases of one stack that have the same name and namespace, on different clusters.
   * It is part of the resource's identity too, so changing it uninstalls the release.
   */
  readonly discriminator?: string;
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

/** The releases that each stack has. */
const identities = new WeakMap<Stack, Set<string>>();

/** A Helm release. */
export class KubefnRelease extends Construct {
  constructor(scope: Construct, id: string, props: KubefnReleaseProps) {
    super(scope, id);
    const { kubefn, release, namespace = "default", discriminator = "", wait } = props;
    const logicalId = this.claimLogicalId(release, namespace, discriminator);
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
    (resource.node.defaultChild as CfnResource).overrideLogicalId(logicalId);
  }

  /**
   * With this id a renamed construct keeps its release, and a renamed release is installed before the old one is
   * removed. The cluster is no part of it, since another way to name the same cluster would then uninstall the release.
   */
  private claimLogicalId(release: string, namespace: string, discriminator: string): string {
    const identity = `${namespace} ${release} ${discriminator}`;
    if (Token.isUnresolved(identity)) {
      throw new Error(`${this.node.path}: \`release\`, \`namespace\` and \`discriminator\` cannot be tokens.`);
    }
    const stack = Stack.of(this);
    const claimed = identities.get(stack) ?? new Set();
    if (claimed.has(identity)) {
      throw new Error(
        `${this.node.path}: this stack has the release ${namespace}/${release} already. ` +
          "If the new one is on another cluster, give it a `discriminator`.",
      );
    }
    identities.set(stack, claimed.add(identity));
    const digest = createHash("sha256").update(identity).digest("hex");
    return `Release${release.replace(/[^a-z0-9]/g, "")}${digest.slice(0, 8).toUpperCase()}`;
  }
}
