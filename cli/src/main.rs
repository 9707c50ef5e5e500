//! `kubefn`: the same functions, at a terminal.

// The compiler counts each level of nested `async fn`, from here down to a socket.
#![recursion_limit = "256"]

mod audit;
mod cases;
mod chart;
mod clusters;
mod deploy;
mod event;
mod fleet;
mod helm;
mod input;
mod interpret;
mod manifests;
mod module;
mod operate;
mod options;
mod report;
mod run;
mod safety;
mod serve;
mod setup;
mod sidecar;
mod sources;
mod sync;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use kubefn_api::Failure;
use kubefn_dispatch::log::{self, LevelFilter};
use kubefn_dispatch::{Context, FunctionName};
use kubefn_module::spec::ModuleSpec;
use kubefn_run::{Clock, Deadline, Origin};
use kubefn_work::ReportTo;
use setup::Setup;

/// The circumstances of an event that the operator gives, or that `kubefn serve` makes.
const LOCAL: Context = Context {
    origin: Origin::Operator,
    request_id: "local",
    deadline: Deadline::NONE,
    report_to: ReportTo::Nowhere,
};

/// Kubernetes automation with nothing running in the cluster.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
#[command(
    after_help = "Variables: KUBEFN_MODULE, KUBEFN_STORE, KUBEFN_QUEUE, KUBEFN_SHELL=off, KUBEFN_LOG."
)]
struct Cli {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Subcommand)]
enum Action {
    /// Run a command on a cluster, with its streams and exit code as our own
    #[command(after_help = "Examples:
  kubefn run get pods -A
  kubefn run --dry-run apply -f manifests/
  kubefn run --rhai 'kube::list(\"pods\").len()'
  kubefn run --max-deletes 5 --rollback --script cleanup.sh")]
    Run(run::Options),
    /// Make a cluster match a set of manifests
    #[command(after_help = "Examples:
  kubefn sync manifests/ -a shop --prune --dry-run
  kubefn sync chart/ -a shop --values prod.yaml --wait
  kubefn sync -a shop --delete")]
    Sync(sync::Options),
    /// Install, upgrade or uninstall a Helm release
    #[command(after_help = "Examples:
  kubefn helm web ./chart -n shop --values prod.yaml --dry-run
  kubefn helm ingress ingress-nginx --repo https://kubernetes.github.io/ingress-nginx --wait
  kubefn helm web --delete")]
    Helm(helm::Options),
    /// Print a command as the base64 event that the run function takes. It holds the credential
    #[command(
        after_help = "Example:\n  kubefn event get pods > event.json && kubefn invoke run event.json"
    )]
    Event(Box<event::Options>),
    /// Give one event to a function, here, and print its answer
    Invoke {
        #[arg(value_parser = FunctionName::ALL.map(FunctionName::as_str))]
        function: String,
        /// A file with the event, or - for standard input
        #[arg(default_value = "-")]
        file: String,
    },
    /// Write a small working module
    Init {
        #[arg(default_value = ".")]
        directory: PathBuf,
    },
    /// Find what is wrong with the module, without a cluster
    Check,
    /// Run the module's test cases. One that needs a cluster gets a throwaway one
    Test {
        /// Only the cases whose file or name holds this
        filter: Option<String>,
    },
    /// Ask the interpreter about an object
    #[command(after_help = "Example:\n  kubefn interpret InterpretReplica -f worker.yaml")]
    Interpret(interpret::Options),
    /// Show what the admission rules would deny or change, in a cluster or in files
    Audit(audit::Options),
    /// Show the sidecars' sizes for a Pod, or draw their curves
    #[command(
        after_help = "Examples:\n  kubefn sidecar -f web.yaml\n  kubefn sidecar -e 'min(max(cpu*25%, 100m), 1)' --svg curve.svg"
    )]
    Sidecar(sidecar::Options),
    /// Print the webhook configurations for the module. They hold the webhook's token
    Manifests(manifests::Options),
    /// Print the JSON Schema of kubefn.yaml
    Schema,
    /// Show how a deployment is doing. The exit code is 1 if something needs attention
    #[command(
        after_help = "Without --eks or --stack: the store that --store names, or else the stack kubefn."
    )]
    Status(operate::Common),
    /// Show the latest runs of schedules, triggers and watches, with their causes and changes
    #[command(
        after_help = "Without --eks or --stack: the store that --store names, or else the stack kubefn."
    )]
    Runs(operate::runs::Options),
    /// End the runs of a schedule or a trigger that wait for their next leg
    #[command(
        after_help = "Without --eks or --stack: the store that --store names, or else the stack kubefn."
    )]
    Cancel(operate::cancel::Options),
    /// Show what a deployment's functions have logged
    Logs(operate::logs::Options),
    /// List, show, replay or drop the events that have failed for good
    DeadLetters(operate::dead_letters::Options),
    /// Show a cluster's synced applications, with their health
    Apps(operate::apps::Options),
    /// Show the schedules, or act on one: those that are deployed with --eks or --stack, or else the local ones
    Schedules(operate::schedules::Options),
    /// Show the watches, and the events that wait for a retry: deployed or local, as for schedules
    Watches(operate::watches::Options),
    /// Run the module here, until interrupted
    Serve(serve::Options),
    /// Create or update the stack, with the module in the current directory if there is one
    #[command(
        after_help = "Examples:\n  kubefn deploy --eks prod --dry-run\n  kubefn deploy --eks prod -p Shell=off"
    )]
    Deploy(deploy::Options),
    /// Write the template and its zips to a folder. The Terraform module and the CDK construct call this
    Bundle(deploy::BundleOptions),
    /// Delete the stack. Its state bucket is kept
    Destroy(deploy::DestroyOptions),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    kubefn_executor::act_as_tool().unwrap_or_else(cli)
}

/// This is kept out of `main`, whose stack frame every start of a tool would otherwise have to map.
#[inline(never)]
fn cli() -> ExitCode {
    match start(Cli::parse()) {
        Ok(code) => ExitCode::from(code as u8),
        Err(failure) => {
            eprintln!("kubefn: {}", failure.error_message);
            ExitCode::FAILURE
        }
    }
}

fn start(cli: Cli) -> Result<i32, Failure> {
    // A wrong level is an error only where a function is run, as it is on Lambda.
    let _ = log::start(LevelFilter::OFF, &Clock::system());
    let runtime = kubefn_dispatch::runtime().map_err(Failure::invalid)?;
    let result = runtime.block_on(perform(cli.action, cli.setup));
    // A read of standard input may still be waiting, and would hold up an ordinary shutdown.
    runtime.shutdown_background();
    result
}

fn exit_code(succeeded: bool) -> i32 {
    if succeeded { 0 } else { 1 }
}

/// A reader that has gone is not an error.
fn print(text: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

/// Carries out the action, and gives the exit code.
async fn perform(action: Action, setup: Setup) -> Result<i32, Failure> {
    match action {
        // These can fail without an error of ours, so they choose their own exit code.
        Action::Run(options) => return run::perform(options, setup).await,
        Action::Sync(options) => return sync::perform(options, setup).await,
        Action::Helm(options) => return helm::perform(options, setup).await,
        Action::Invoke { function, file } => {
            return event::invoke(function.parse()?, &file, setup).await;
        }
        Action::Check => return module::check(setup.settings_with_module()?).await,
        Action::Test { filter } => {
            let filter = filter.unwrap_or_default();
            return cases::run(filter, setup.settings_with_module()?).await;
        }
        Action::Interpret(options) => {
            return interpret::perform(options, setup.settings_here()?).await;
        }
        Action::Audit(options) => {
            return audit::perform(options, setup.settings_with_module()?).await;
        }
        Action::Status(common) => return operate::status::perform(common, setup).await,
        Action::Runs(options) => return operate::runs::perform(options, setup).await,
        Action::Cancel(options) => return operate::cancel::perform(options, setup).await,
        Action::DeadLetters(options) => {
            return operate::dead_letters::perform(options, setup).await;
        }
        Action::Apps(options) => return operate::apps::perform(options, setup).await,
        Action::Schedules(options) => return operate::schedules::perform(options, setup).await,

        Action::Event(options) => event::encode(*options)?,
        Action::Init { directory } => module::init(&directory)?,
        Action::Manifests(options) => manifests::perform(options, setup.settings_here()?).await?,
        Action::Sidecar(options) => sidecar::perform(options, setup.settings_here()?).await?,
        Action::Schema => print(format!("{:#}", ModuleSpec::schema())),
        Action::Watches(options) => operate::watches::perform(options, setup).await?,
        Action::Logs(options) => operate::logs::perform(options, setup).await?,
        Action::Serve(options) => serve::serve(options, setup.settings_with_module()?).await?,
        Action::Deploy(options) => deploy::deploy(options, setup.settings_here()?).await?,
        Action::Bundle(options) => deploy::bundle(options, setup.settings()?).await?,
        Action::Destroy(options) => deploy::destroy(options, setup.settings()?).await?,
        Action::Completions { shell } => print_completions(shell),
    }
    Ok(0)
}

fn print_completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubefn", &mut script);
    print(String::from_utf8_lossy(&script).trim_end());
}
