import { Construct } from "constructs";

import type { Command } from "./command";
import type { Kubefn } from "./kubefn";
import { clusterOf, customResource } from "./resource";

export interface KubefnRunProps {
  readonly kubefn: Kubefn;
  readonly onCreate?: Command;
  /** @default - `onCreate` runs again */
  readonly onUpdate?: Command;
  readonly onDelete?: Command;
  /** Change it to cause an update. */
  readonly trigger?: string;
  /** Masks `result` in CloudFormation. */
  readonly noEcho?: boolean;
}

/** A command for each step of a resource's life. */
export class KubefnRun extends Construct {
  /** What the last create or update printed, without its last newline. */
  readonly result: string;

  constructor(scope: Construct, id: string, props: KubefnRunProps) {
    super(scope, id);
    const cluster = clusterOf(props.kubefn);
    const onCluster = (command: Command | undefined): object | undefined => command && { ...command, cluster };
    const resource = customResource(this, props.kubefn, "Custom::KubefnRun", {
      OnCreate: onCluster(props.onCreate),
      OnUpdate: onCluster(props.onUpdate),
      OnDelete: onCluster(props.onDelete),
      Trigger: props.trigger,
      NoEcho: props.noEcho,
    });
    this.result = resource.getAttString("Result");
  }
}
