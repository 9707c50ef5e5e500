import { CfnStack, Fn, Names } from "aws-cdk-lib";
import * as eks from "aws-cdk-lib/aws-eks";
import * as iam from "aws-cdk-lib/aws-iam";
import type { Asset } from "aws-cdk-lib/aws-s3-assets";
import { Construct } from "constructs";

import { bundle } from "./bundle";
import type { KubefnModule } from "./module";
import { type Cluster, chooseNetwork, type NetworkProps } from "./network";
import { becomeProvider, type Migration } from "./provider";

const NAME_PREFIX = "kubefn-";
/** So that each function's name fits in Lambda's 64 characters. */
const MAX_NAME_LENGTH = 52;

export interface KubefnProps extends NetworkProps {
  /** A cluster of `aws-eks` or `aws-eks-v2`, new or imported. Each function gets an access entry on it. */
  readonly cluster: Cluster;
  /**
   * Makes kubefn the cluster's kubectl provider, for `addManifest`, `addHelmChart` and the rest.
   * A stack that is already deployed with the CDK's provider also needs `migration`.
   * @default false
   */
  readonly kubectlProvider?: boolean;
  /** The step that such a stack is at. */
  readonly migration?: Migration;
  /**
   * The start of the functions' names, and what `kubefn status --stack` takes. It cannot change while resources use it.
   * @default - made from the construct's path
   */
  readonly name?: string;
  /** Schedules, triggers and rules. */
  readonly module?: KubefnModule;
  /** The secrets and parameters that references in this app's resources may name. */
  readonly referenceArns?: string[];
  /** The S3 objects, beyond this app's assets, that manifests and charts may be read from. */
  readonly sourceArns?: string[];
  /**
   * Whether the functions get the layer with helm, kubectl, kustomize and yq.
   * @default true
   */
  readonly tools?: boolean;
  /**
   * Switches on Karmada's interpreter webhook, even if the module has no interpreter of its own.
   * @default false
   */
  readonly interpreter?: boolean;
  /** Any other parameters of the template, such as `MemorySize` or `Shell`. */
  readonly parameters?: Record<string, string>;
  /**
   * The kubefn program. It finds the two zips beside itself, or by `KUBEFN_ZIP` and `KUBEFN_TOOLS_ZIP`.
   * @default "kubefn"
   */
  readonly cli?: string;
}

/** kubefn's functions, as a nested stack. What is granted to it goes to each function that runs commands. */
export class Kubefn extends Construct implements iam.IGrantable {
  readonly cluster: Cluster;
  readonly name: string;
  /** The function that answers custom resources. */
  readonly serviceToken: string;
  /** The function that takes a Command as its event. */
  readonly runFunctionArn: string;
  readonly grantPrincipal: iam.IPrincipal;
  private readonly nestedStack: CfnStack;

  constructor(scope: Construct, id: string, props: KubefnProps) {
    super(scope, id);
    checkProps(props);
    this.cluster = props.cluster;
    const maxLength = MAX_NAME_LENGTH - NAME_PREFIX.length;
    this.name = props.name ?? NAME_PREFIX + Names.uniqueResourceName(this, { maxLength });

    const network = chooseNetwork(props.cluster, props);
    const files = bundle(this, {
      cli: props.cli ?? "kubefn",
      module: props.module,
      tools: props.tools ?? true,
      interpreter: props.interpreter ?? false,
    });
    const policy = new iam.ManagedPolicy(this, "CommandPolicy", { statements: [pullCharts()] });
    this.grantPrincipal = policy.grantPrincipal;

    this.nestedStack = new CfnStack(this, "Stack", {
      templateUrl: files.template.httpUrl,
      parameters: {
        Name: this.name,
        EksCluster: props.cluster.clusterName,
        ...locationOf("Code", files.code),
        ...locationOf("Module", files.module),
        ...locationOf("Tools", files.tools),
        SubnetIds: commaList(network.subnets.map((subnet) => subnet.subnetId)),
        SecurityGroupIds: commaList(network.securityGroups.map((group) => group.securityGroupId)),
        ReferenceArns: commaList(props.referenceArns ?? []),
        SourceArns: commaList([files.code.bucket.arnForObjects("*"), ...(props.sourceArns ?? [])]),
        CommandPolicyArns: policy.managedPolicyArn,
        ...props.parameters,
      },
    });
    // The routes must still be there when the stack's last resource is deleted.
    for (const subnet of network.subnets) {
      this.nestedStack.node.addDependency(subnet.internetConnectivityEstablished);
    }
    // Whatever refers to an output waits for the whole nested stack, and so for the access entries.
    this.serviceToken = this.output("ServiceToken");
    this.runFunctionArn = this.output("RunFunctionArn");

    if (props.kubectlProvider === true) {
      becomeProvider(this, props.migration);
    }
  }

  /** One of the template's outputs, such as `EventQueueArn`. */
  output(name: string): string {
    return this.nestedStack.getAtt(`Outputs.${name}`).toString();
  }
}

function checkProps({ cluster, kubectlProvider, migration, parameters }: KubefnProps): void {
  if (migration !== undefined && kubectlProvider !== true) {
    throw new Error("`migration` needs `kubectlProvider: true`.");
  }
  if (!(cluster instanceof eks.Cluster) || parameters?.AccessEntries === "off") {
    return;
  }
  const mode = cluster.authenticationMode;
  if (mode !== eks.AuthenticationMode.API && mode !== eks.AuthenticationMode.API_AND_CONFIG_MAP) {
    throw new Error("kubefn's access entries need a cluster whose `authenticationMode` is API or API_AND_CONFIG_MAP.");
  }
}

/** As the CDK's own provider may, from any repository in ECR that lets this account in. */
function pullCharts(): iam.PolicyStatement {
  return new iam.PolicyStatement({
    actions: ["ecr:BatchGetImage", "ecr:GetAuthorizationToken", "ecr:GetDownloadUrlForLayer", "ecr:ListImages"],
    resources: ["*"],
  });
}

function locationOf(prefix: string, asset: Asset | undefined): Record<string, string> {
  if (asset === undefined) {
    return {};
  }
  return { [`${prefix}Bucket`]: asset.s3BucketName, [`${prefix}Key`]: asset.s3ObjectKey };
}

function commaList(items: string[]): string {
  return items.length === 0 ? "" : Fn.join(",", items);
}
