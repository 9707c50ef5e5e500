//! `kubefn run`: a command from flags, here or in the deployed function.

use clap::Args;
use kubefn_core::Failure;
use kubefn_executor::{Executor, Invocation, Origin};

use crate::deploy::{self, Target};
use crate::options::CommandOptions;
use crate::setup::Setup;
use crate::{print, report};

#[derive(Args)]
pub struct Options {
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
    /// Run it in the deployed function, which can reach a private cluster
    #[arg(long)]
    remote: bool,
    /// That function's stack [default: kubefn, or with --eks kubefn-NAME]
    #[arg(long, value_name = "NAME", requires = "remote")]
    stack: Option<String>,
    #[command(flatten)]
    command: CommandOptions,
}

pub async fn perform(Options { json, remote, stack, command }: Options, setup: Setup) -> Result<i32, Failure> {
    let target = Target { eks: command.clusters.eks.first().cloned(), stack };
    let command = command.into_command(remote).map_err(Failure::invalid)?;
    let outcome = if remote {
        deploy::remote::run(&command, target, setup.settings_here()?).await.map_err(crate::failure)?
    } else {
        let origin = Origin::Terminal { live: !json && command.clusters.is_none() };
        let invocation = Invocation { origin, deadline: None, bootstrap: None };
        Executor::new(setup.settings()?)?.run(&command, &invocation).await?
    };
    if json {
        print(format!("{:#}", serde_json::json!(outcome)))
    } else {
        report::show(&command, &outcome)
    }
    Ok(outcome.exit_code())
}
