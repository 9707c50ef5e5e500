import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { Token } from "aws-cdk-lib";
import { Construct } from "constructs";

import type { Command, LocalDirectory } from "./command";

/** A cluster of a module. */
export type ModuleCluster = ({ readonly eks: string } | { readonly secret: string }) & {
  readonly region?: string;
  readonly roleArn?: string;
};

/** A command of a module, which must name its cluster unless the module has only one. */
export type ModuleCommand = Command & { readonly cluster?: string };

export interface Schedule {
  readonly name: string;
  readonly cron: string;
  /** An IANA name. The default is UTC. */
  readonly timeZone?: string;
  readonly retries?: number;
  readonly suspend?: boolean;
  readonly run: ModuleCommand;
}

export interface Trigger {
  readonly name: string;
  /** An EventBridge pattern. */
  readonly match: Record<string, unknown>;
  readonly run: ModuleCommand;
}

/** A small module, written in place. One that needs files, watches or admission rules is a directory. */
export interface ModuleSpec {
  readonly name: string;
  readonly clusters: Record<string, ModuleCluster>;
  readonly schedules?: Schedule[];
  readonly triggers?: Trigger[];
  /** Runs when a schedule or a trigger has failed for good. */
  readonly notify?: ModuleCommand;
  /** The hosts that scripts and sources may reach. */
  readonly hosts?: string[];
}

export type KubefnModuleProps = LocalDirectory | ModuleSpec;

/** What a team automates: the directory of a `kubefn.yaml`, or the same in TypeScript. Give it to a `Kubefn`. */
export class KubefnModule extends Construct {
  constructor(
    scope: Construct,
    id: string,
    private readonly props: KubefnModuleProps,
  ) {
    super(scope, id);
    if (Token.isUnresolved(JSON.stringify(props))) {
      throw new Error(
        `${this.node.path}: a module is packed during synthesis, and so cannot hold a token. ` +
          "Give the cluster a `clusterName`, and write that name here.",
      );
    }
  }

  /**
   * Gives the module's directory. One that is written in place is put in `scratch`.
   * @internal
   */
  materialize(scratch: string): string {
    if ("directory" in this.props) {
      return resolve(this.props.directory);
    }
    mkdirSync(scratch);
    writeFileSync(join(scratch, "kubefn.yaml"), JSON.stringify(this.props, undefined, 2));
    return scratch;
  }
}
