//! Deciding what a stack is to be. It only reads from AWS.
//!
//! A parameter's value comes from the first of these that has one: the caller, what the module and
//! the cluster need, the stack as it is, and the template's default.

use std::collections::BTreeMap;

use kubefn_api::command::{Command, Program};
use kubefn_aws::EksCluster;
use kubefn_module::Module;

use crate::artifacts::Artifacts;
use crate::code::Code;
use crate::grants::{Account, Grants};
use crate::layer::{Contents, Layer};
use crate::network::Network;
use crate::parameters::{self, EKS_CLUSTER, MODULE_BUCKET, MODULE_KEY, has_webhook, value_of};
use crate::stack::{CLUSTER_CREATED, VERSION};
use crate::template::Template;
use crate::{DeployError, Observer, Options, Parameters, Placement, Result, Stack, Warning};

const TOOLS_KEY: &str = "ToolsKey";
const WEBHOOK_CONCURRENCY: &str = "WebhookConcurrency";
/// For two webhooks, and the hundred that Lambda keeps unreserved.
const NEEDED_CONCURRENCY: i64 = 120;
/// The output of a stack whose parameters still list what its module's policies grant.
const LISTS_MODULE_GRANTS: &str = "ListsModuleGrants";
/// IAM's default quota of managed policies on a role, less the template's own.
const POLICIES_ON_ROLE: usize = 9;

/// What the steps of one deployment share.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub options: &'a Options,
    pub module: &'a Module,
    /// The stack as it is, which may be that it does not exist.
    pub stack: &'a Stack<'a>,
    pub observer: &'a dyn Observer,
}

/// A stack as it is to be.
pub struct Prepared {
    pub template: Template,
    pub parameters: Parameters,
    pub tags: BTreeMap<String, String>,
    /// Empty if there is no module.
    pub module: Contents,
    /// The one that the stack has now, if it has one that can be read.
    pub deployed_module: Option<Contents>,
}

/// Finishes the template and its parameters, and stages the zips that they name.
pub async fn prepare(
    inputs: Inputs<'_>,
    mut template: Template,
    code: Code,
    layer: Option<Layer>,
    artifacts: &mut Artifacts<'_>,
) -> Result<Prepared> {
    let Inputs { options, stack, .. } = inputs;
    stack.check_updatable()?;
    let deployed_module = inputs.deployed_module(layer.is_some()).await?;
    let module = match &layer {
        Some(layer) => Contents::of(&layer.zip)?,
        None => Contents::default(),
    };
    let account = Account {
        partition: stack.client().partition(),
        region: &stack.client().region,
        id: artifacts.account,
    };
    let grants = Grants::of(&inputs.module.spec, &module.references, &account);
    let module_policies = template.add_grants(&grants)?;

    let mut parameters = parameters::carried_over(template.defaults(), &stack.parameters());
    let deployed_grants = match &deployed_module {
        Some(deployed) => Grants::of(&deployed.spec(), &deployed.references, &account),
        None => Grants::default(),
    };
    if inputs.retire_listed_grants(&mut parameters, &deployed_grants, &grants) {
        template.add_output(LISTS_MODULE_GRANTS, "true");
    }
    parameters.insert("Architecture".into(), code.architecture.into());
    parameters::switch_functions(&mut parameters, &inputs.module.spec);
    if let Some(created) = inputs.set_cluster(&mut parameters, &grants).await? {
        template.add_output(CLUSTER_CREATED, &created);
    }
    parameters.extend(options.parameters.clone());
    inputs.fit_concurrency(&mut parameters).await;
    inputs.warn_of_other_clusters(&parameters);
    inputs.warn_of_lost_features(&parameters, deployed_module.as_ref());
    inputs.warn_of_many_policies(&parameters, module_policies);

    if let Some(tools) = inputs.tools(&parameters, &code, layer.as_ref())? {
        parameters.insert(TOOLS_KEY.into(), artifacts.stage("tools", "zip", tools.zip));
        parameters.insert("ToolsBucket".into(), artifacts.bucket.clone());
    }
    if let Some(layer) = layer {
        parameters.insert(
            MODULE_KEY.into(),
            artifacts.stage("module", "zip", layer.zip),
        );
        parameters.insert(MODULE_BUCKET.into(), artifacts.bucket.clone());
    }
    template.add_output(VERSION, &code.version());
    let code_key = artifacts.stage("code", "zip", code.zip);
    template.set_code(artifacts.bucket.as_str().into(), code_key.into());
    template.drop_unused_webhooks(&parameters);

    let mut tags = stack.tags();
    tags.extend(options.tags.clone());
    tags.retain(|key, _| options.tags.get(key).is_none_or(|value| !value.is_empty()));
    Ok(Prepared {
        template,
        parameters,
        tags,
        module,
        deployed_module,
    })
}

impl Inputs<'_> {
    /// The stack's module. It fails if the deployment would remove or replace it unasked.
    async fn deployed_module(self, has_module: bool) -> Result<Option<Contents>> {
        let previous = self.stack.parameters();
        let stack = self.stack.name().to_owned();
        if !has_module && value_of(&previous, MODULE_KEY).is_some() {
            return Err(DeployError::WouldRemoveModule { stack });
        }
        let deployed = match Contents::deployed(&previous, &self.module.platform.aws).await {
            Ok(deployed) => deployed,
            Err(_) if self.options.replace => None,
            Err(error) => return Err(DeployError::UnknownModule(Box::new(error))),
        };
        if let Some(old) = deployed.as_ref().map(Contents::name)
            && old != self.module.spec.name
            && !self.options.replace
        {
            let new = self.module.spec.name.clone();
            return Err(DeployError::WouldReplaceModule { stack, old, new });
        }
        Ok(deployed)
    }

    /// Takes a module's ARNs out of the parameters, where the first release kept them. Returns
    /// whether some must stay until the next deployment.
    ///
    /// CloudFormation updates the roles before it makes the module's policies, so taking them out
    /// at once would leave the running functions without their rights for a while.
    fn retire_listed_grants(
        self,
        parameters: &mut Parameters,
        deployed: &Grants,
        wanted: &Grants,
    ) -> bool {
        let outputs = self.stack.outputs();
        let is_of_first_release = !outputs.contains_key(VERSION);
        let is_replaced = is_of_first_release && self.options.replace;
        if is_replaced || outputs.contains_key(LISTS_MODULE_GRANTS) {
            deployed.remove_from(parameters);
        }
        let mut without_wanted = parameters.clone();
        wanted.remove_from(&mut without_wanted);
        is_of_first_release && without_wanted != *parameters
    }

    fn warn_of_lost_features(self, parameters: &Parameters, deployed: Option<&Contents>) {
        let spec = &self.module.spec;
        let deployed = deployed.map(Contents::spec).unwrap_or_default();
        for old in deployed.watches().filter(|old| old.finalize.is_some()) {
            if !spec.watches().any(|new| new.name == old.name) {
                let watch = &old.name;
                self.observer.warning(Warning::FinalizersLeft { watch });
            }
        }
        let is_bash = |(_, command): &(_, &Command)| matches!(command.program, Program::Shell(_));
        if value_of(parameters, "Shell") == Some("off") && spec.commands().iter().any(is_bash) {
            self.observer.warning(Warning::ShellIsOff);
        }
    }

    fn warn_of_many_policies(self, parameters: &Parameters, module_policies: usize) {
        let given = value_of(parameters, "CommandPolicyArns").unwrap_or("");
        if given.split_terminator(',').count() + module_policies > POLICIES_ON_ROLE {
            self.observer.warning(Warning::ManyPolicies);
        }
    }

    /// Ties the stack to its EKS cluster, and gives the time at which that was created.
    ///
    /// A stack that is tied already keeps its network and its access, which its owner may have chosen.
    async fn set_cluster(
        self,
        parameters: &mut Parameters,
        grants: &Grants,
    ) -> Result<Option<String>> {
        let placement = self.options.placement;
        if placement == Placement::Outside {
            Network::default().set_in(parameters, None);
        }
        let recorded = self.stack.outputs().remove(CLUSTER_CREATED);
        let previous = self.stack.parameters();
        let tied_to = value_of(&previous, EKS_CLUSTER);
        let name = match (self.options.target.eks.as_deref(), tied_to) {
            (Some(name), Some(other)) if name != other => {
                return Err(DeployError::OtherCluster {
                    cluster: other.into(),
                });
            }
            (Some(name), _) => name,
            // The stack is being given another cluster by hand.
            _ if self.options.parameters.contains_key(EKS_CLUSTER) => return Ok(None),
            (None, Some(name)) => name,
            (None, None) if placement == Placement::Again => return Err(DeployError::NoCluster),
            (None, None) => return Ok(None),
        };
        let cluster = self.stack.client().describe_eks_cluster(name).await?;
        let created = cluster.created_at.map(|seconds| format!("{seconds:.0}"));
        if recorded.is_some() && created != recorded {
            return Err(DeployError::ClusterRecreated {
                cluster: name.into(),
            });
        }
        if !cluster.takes_access_entries() {
            self.observer
                .warning(Warning::NoAccessEntries { cluster: name });
        }
        if tied_to.is_none() {
            parameters.insert(EKS_CLUSTER.into(), name.into());
            parameters::set_switch(parameters, "AccessEntries", cluster.takes_access_entries());
        }
        let lacks_group = self.options.parameters.contains_key("SubnetIds")
            && value_of(parameters, "SecurityGroupIds").is_none();
        let is_unplaced = tied_to.is_none() || lacks_group;
        if placement == Placement::Again || (placement == Placement::Once && is_unplaced) {
            self.set_network(parameters, &cluster, grants).await?;
        }
        Ok(created)
    }

    async fn set_network(
        self,
        parameters: &mut Parameters,
        cluster: &EksCluster,
        grants: &Grants,
    ) -> Result<()> {
        let network = match self.options.parameters.get("SubnetIds") {
            Some(subnets) => Network::given(subnets),
            None => {
                let services = services_called(parameters, grants);
                Network::find(self.stack.client(), &cluster.vpc, &services).await?
            }
        };
        if let Some(caveat) = &network.caveat {
            self.observer.warning(Warning::Network(caveat));
        }
        network.set_in(parameters, Some(&cluster.vpc));
        Ok(())
    }

    fn warn_of_other_clusters(self, parameters: &Parameters) {
        let mut clusters = self.module.spec.eks_clusters_without_role();
        clusters.remove(value_of(parameters, EKS_CLUSTER).unwrap_or(""));
        if !clusters.is_empty() {
            self.observer.warning(Warning::NoEntriesOn {
                clusters: &clusters,
            });
        }
    }

    /// Reserves nothing for a first webhook where the account has too little to spare. If the quota
    /// cannot be read, it is left to CloudFormation to find out.
    async fn fit_concurrency(self, parameters: &mut Parameters) {
        let adds_first_webhook = has_webhook(parameters) && !has_webhook(&self.stack.parameters());
        if !adds_first_webhook || self.options.parameters.contains_key(WEBHOOK_CONCURRENCY) {
            return;
        }
        let unreserved = self.stack.client().unreserved_concurrency().await;
        if unreserved.is_ok_and(|unreserved| unreserved < NEEDED_CONCURRENCY) {
            self.observer.warning(Warning::LowLambdaQuota);
            parameters.insert(WEBHOOK_CONCURRENCY.into(), "0".into());
        }
    }

    /// The tools layer, if it is to be uploaded. A stack that has it keeps it, since events and
    /// other stacks may need it where the module does not.
    fn tools(
        self,
        parameters: &Parameters,
        code: &Code,
        layer: Option<&Layer>,
    ) -> Result<Option<Code>> {
        if self.options.tools {
            return code.tools()?.ok_or(DeployError::NoTools).map(Some);
        }
        if self.options.parameters.contains_key(TOOLS_KEY) {
            return Ok(None);
        }
        if value_of(parameters, TOOLS_KEY).is_some() {
            return code.tools();
        }
        let Some(Layer { tools: needed, .. }) = layer else {
            return Ok(None);
        };
        if needed.is_empty() || value_of(parameters, "ToolsLayer").is_some() {
            return Ok(None);
        }
        let tools = code.tools()?;
        if tools.is_none() {
            self.observer
                .warning(Warning::ToolsMissing { tools: needed });
        }
        Ok(tools)
    }
}

/// The services that the functions cannot do without, as the names of their VPC endpoints end.
fn services_called(parameters: &Parameters, grants: &Grants) -> Vec<&'static str> {
    let is_on = |name| value_of(parameters, name) == Some("on");
    let needs = [
        ("s3", true),
        ("eks", true),
        (
            "sqs",
            is_on("Schedules") || is_on("Events") || grants.uses("sqs"),
        ),
        ("sns", grants.uses("sns")),
        ("autoscaling", grants.uses("autoscaling")),
        ("sts", grants.uses("iam")),
        ("secretsmanager", grants.uses("secretsmanager")),
        ("ssm", grants.uses("ssm")),
    ];
    let needed = needs.into_iter().filter(|(_, is_needed)| *is_needed);
    needed.map(|(service, _)| service).collect()
}
