//! `kubefn deploy`, `bundle`, `destroy` and `kubefn run --remote`: flags, questions and printing.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use kubefn_admission::Address;
use kubefn_api::Failure;
use kubefn_api::command::Command;
use kubefn_api::faults::Fault;
use kubefn_api::outcome::Outcome;
use kubefn_aws::Aws;
use kubefn_deploy::{
    Cleanup, Observer, Placement, Progress, Stack, Warning, Webhook, run_remotely,
};
use kubefn_module::Settings;
use serde_json::json;

use crate::input::assignment;
use crate::print;

/// The flags that say which stack is meant.
#[derive(Args, Clone)]
pub struct Target {
    /// The EKS cluster that the stack is for
    #[arg(long, value_name = "NAME")]
    pub eks: Option<String>,
    /// The stack's name [default: kubefn, or with --eks kubefn-NAME]
    #[arg(long, value_name = "NAME")]
    pub stack: Option<String>,
}

/// The flags of `kubefn deploy`.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The functions' code [default: $KUBEFN_ZIP, or kubefn-lambda.zip beside kubefn or in
    /// target/lambda]
    #[arg(long, value_name = "FILE")]
    zip: Option<PathBuf>,
    /// A parameter of the template. One that is not given keeps its value. May be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = assignment)]
    parameter: Vec<(String, String)>,
    /// Attach the layer with helm, kubectl, kustomize and yq, even if the module needs none of them
    #[arg(long)]
    tools: bool,
    /// Keep the functions out of the cluster's VPC
    #[arg(long)]
    no_vpc: bool,
    /// Choose the subnets afresh. An update otherwise keeps them
    #[arg(long, conflicts_with = "no_vpc")]
    choose_network: bool,
    /// A tag for the stack and its resources. An empty value removes it. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    tag: Vec<(String, String)>,
    /// The role as which CloudFormation makes the stack's resources
    #[arg(long, value_name = "ARN")]
    service_role: Option<String>,
    /// Let the module take the place of a deployed one with another name
    #[arg(long)]
    replace: bool,
    /// Change nothing, and show what would change: resources, rights and the module
    #[arg(long, conflicts_with = "install_webhooks")]
    dry_run: bool,
    /// Print that as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    /// Then have the stack install the admission webhooks' configurations in its cluster
    #[arg(long)]
    install_webhooks: bool,
}

/// The flags of `kubefn bundle`.
#[derive(Args)]
pub struct BundleOptions {
    /// Where to write the template and the zips
    directory: PathBuf,
    /// The functions' code [default: as for deploy]
    #[arg(long, value_name = "FILE")]
    zip: Option<PathBuf>,
    /// Include the layer with helm, kubectl, kustomize and yq, even if the module needs none of them
    #[arg(long)]
    tools: bool,
    /// Switch on Karmada's interpreter webhook, even if the module has no interpreter of its own
    #[arg(long)]
    interpreter: bool,
}

/// The flags of `kubefn destroy`.
#[derive(Args)]
pub struct DestroyOptions {
    #[command(flatten)]
    target: Target,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Leave our finalizers and webhook configurations in the cluster
    #[arg(long)]
    skip_cleanup: bool,
}

impl Target {
    /// The name of the stack that is meant.
    pub fn stack_name(&self) -> Result<String, Failure> {
        Ok(self.to_library().stack_name()?)
    }

    /// The same, as the library takes it.
    pub fn to_library(&self) -> kubefn_deploy::Target {
        kubefn_deploy::Target {
            eks: self.eks.clone(),
            stack: self.stack.clone(),
        }
    }
}

/// Prints progress on stdout, and warnings and faults on stderr.
struct Terminal;

impl Observer for Terminal {
    fn progress(&self, progress: Progress<'_>) {
        match progress {
            // A dry run says this too, and its stdout may be JSON.
            Progress::LeftOut(_) => eprintln!("{progress}"),
            _ => print(progress),
        }
    }

    fn warning(&self, warning: Warning<'_>) {
        eprintln!("warning: {warning}");
    }

    fn fault(&self, fault: &Fault) {
        eprintln!("{fault}");
    }
}

/// Creates or updates the stack.
pub async fn deploy(flags: Options, settings: Settings) -> Result<(), Failure> {
    let placement = if flags.no_vpc {
        Placement::Outside
    } else if flags.choose_network {
        Placement::Again
    } else {
        Placement::Once
    };
    let options = kubefn_deploy::Options {
        target: flags.target.to_library(),
        zip: flags.zip,
        parameters: flags.parameter.into_iter().collect(),
        tags: flags.tag.into_iter().collect(),
        service_role: flags.service_role,
        tools: flags.tools,
        placement,
        replace: flags.replace,
        install_webhooks: flags.install_webhooks,
        dry_run: flags.dry_run,
    };
    match kubefn_deploy::deploy(&options, settings, &Terminal).await? {
        Some(plan) if flags.json => print(format!("{:#}", json!(plan))),
        Some(plan) => print(plan),
        None => {}
    }
    Ok(())
}

/// Writes a bundle, and prints the paths of its files as JSON.
pub async fn bundle(flags: BundleOptions, settings: Settings) -> Result<(), Failure> {
    let options = kubefn_deploy::BundleOptions {
        directory: flags.directory,
        zip: flags.zip,
        tools: flags.tools,
        interpreter: flags.interpreter,
    };
    let bundle = kubefn_deploy::bundle(&options, settings, &Terminal).await?;
    let json = serde_json::to_string_pretty(&bundle).map_err(Failure::invalid)?;
    print(json);
    Ok(())
}

/// Deletes the stack, if the user agrees.
pub async fn destroy(options: DestroyOptions, settings: Settings) -> Result<(), Failure> {
    let name = options.target.stack_name()?;
    let aws = Aws::new(settings.region, settings.clock);
    let client = aws.client(None, None).await.map_err(Failure::invalid)?;
    let stack = Stack::find(&client, &name).await?;
    if !stack.exists() {
        print(format!("There is no stack {name} in {}.", client.region));
        return Ok(());
    }
    if !options.yes && !confirm(&format!("Delete the stack {name} in {}?", client.region)) {
        return Err(Failure::invalid(
            "nothing was deleted. To go ahead unasked, give --yes",
        ));
    }
    let cleanup = if options.skip_cleanup {
        Cleanup::Skipped
    } else {
        Cleanup::Required
    };
    Ok(kubefn_deploy::destroy(stack, cleanup, &Terminal).await?)
}

/// Runs a command in the deployed function, and offers to deploy the stack if there is none.
pub async fn run_remote(
    command: &Command,
    target: Target,
    settings: Settings,
) -> Result<Outcome, Failure> {
    let stack = target.stack_name()?;
    let aws = Aws::new(settings.region.clone(), settings.clock.clone());
    let client = aws.client(None, None).await.map_err(Failure::invalid)?;
    match run_remotely(&client, &stack, command).await {
        Err(error) if error.is_not_deployed() => {}
        result => return Ok(result?),
    }

    let missing = format!("The stack {stack} is not deployed in {}.", client.region);
    if !confirm(&format!("{missing} Deploy it now?")) {
        let advice = "Use `kubefn deploy` with the same --eks or --stack";
        return Err(Failure::invalid(format!("{missing} {advice}")));
    }
    let options = kubefn_deploy::Options {
        target: target.to_library(),
        ..kubefn_deploy::Options::default()
    };
    kubefn_deploy::deploy(&options, settings, &Terminal).await?;
    Ok(run_remotely(&client, &stack, command).await?)
}

/// Where one of the stack's webhooks is.
pub async fn webhook_address(
    target: &Target,
    webhook: Webhook,
    aws: &Aws,
) -> Result<Address, Failure> {
    Ok(kubefn_deploy::webhook_address(&target.to_library(), webhook, aws).await?)
}

/// Asks a question whose default is no. Without a terminal there is nobody to agree.
pub fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).is_err() {
        return false;
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
