import { type Duration, Stack } from "aws-cdk-lib";
import { Construct } from "constructs";

import type { Guard, LocalDirectory, Source, Values } from "./command";
import type { Kubefn } from "./kubefn";
import { clusterOf, customResource, sourceOf } from "./resource";

/** The kinds whose deletion takes data or other objects along. */
export type ProtectedKind = "Namespace" | "CustomResourceDefinition" | "PersistentVolumeClaim" | "PersistentVolume";

/** Fields that are set when an object is created, and then left to others. */
export interface IgnoredFields {
  readonly kind: string;
  readonly name?: string;
  /** JSON pointers, such as `/spec/replicas`. */
  readonly paths: string[];
}

export interface KubefnSyncProps {
  readonly kubefn: Kubefn;
  /** The objects, their YAML, or where they are. A directory may hold a kustomization or a chart. */
  readonly manifests: Record<string, unknown>[] | string | Source | LocalDirectory;
  /** Replaces the namespace of every object that has one. */
  readonly namespace?: string;
  readonly createNamespace?: boolean;
  /** Wait until the objects are healthy. */
  readonly wait?: boolean;
  /** Which of the protected kinds may be deleted. The others are left in the cluster. */
  readonly allowDelete?: ProtectedKind[];
  /** Take objects from another application, as a construct that has been renamed must. */
  readonly adopt?: boolean;
  /** Delete and create an object that cannot be updated. */
  readonly recreate?: boolean;
  readonly ignore?: IgnoredFields[];
  /** For a chart. */
  readonly values?: Values;
  /**
   * For a chart, which names its objects after this. Without it, renaming the construct makes them anew.
   * @default - the resource's logical id, in lower case
   */
  readonly releaseName?: string;
  readonly guard?: Guard;
  /** @default - as long as Lambda allows */
  readonly timeout?: Duration;
}

/** A set of manifests. What leaves the set is pruned, and deleting the construct deletes the objects. */
export class KubefnSync extends Construct {
  /** The name under which `kubefn apps` lists it. */
  readonly application: string;

  constructor(scope: Construct, id: string, props: KubefnSyncProps) {
    super(scope, id);
    const resource = customResource(this, props.kubefn, "Custom::KubefnSync", {
      Cluster: clusterOf(props.kubefn),
      Manifests: this.manifestsOf(props.manifests),
      Namespace: props.namespace,
      CreateNamespace: props.createNamespace,
      Wait: props.wait,
      AllowDelete: props.allowDelete,
      Adopt: props.adopt,
      Recreate: props.recreate,
      Ignore: props.ignore,
      Values: props.values && Stack.of(this).toJsonString(props.values),
      ReleaseName: props.releaseName,
      Guard: props.guard,
      Timeout: props.timeout && `${props.timeout.toSeconds().toString()}s`,
    });
    this.application = resource.getAttString("Application");
  }

  /** Objects travel as text, since CloudFormation would turn their numbers into strings. */
  private manifestsOf(manifests: KubefnSyncProps["manifests"]): string | Source {
    if (typeof manifests === "string") {
      return manifests;
    }
    if (Array.isArray(manifests)) {
      return Stack.of(this).toJsonString({ apiVersion: "v1", kind: "List", items: manifests });
    }
    return sourceOf(this, manifests);
  }
}
