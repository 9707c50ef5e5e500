//! `kubefn run --remote`: a command for the deployed function.

use kubefn_aws::Aws;
use kubefn_core::command::Command;
use kubefn_core::json;
use kubefn_core::object::Fields;
use kubefn_core::outcome::Outcome;
use kubefn_executor::Settings;

use super::{Options, Result, Target, agrees, deploy};

pub async fn run(command: &Command, target: Target, settings: Settings) -> Result<Outcome> {
    let (stack, aws) = (target.stack_name()?, Aws::in_region(settings.region.clone()));
    let client = aws.client(None, None).await?;
    // So that a failed command's output comes back whole.
    let event = Command { check: Some(false), ..command.clone() }.to_value();
    let function = format!("{stack}-run");
    let answer = match client.invoke(&function, &event).await {
        Err(error) if error.is_not_found() => {
            let missing = format!("The stack {stack} is not deployed in {}.", client.region);
            if !agrees(&format!("{missing} Deploy it now?")) {
                return Err(format!("{missing} Use `kubefn deploy` with the same --eks or --stack").into());
            }
            deploy(Options { target, ..Options::default() }, settings).await?;
            client.invoke(&function, &event).await?
        }
        answer => answer?,
    };
    let outcome = answer.map_err(|error| format!("{}: {}", error["errorType"].text(), error["errorMessage"].text()))?;
    Ok(json::typed(outcome).map_err(|why| format!("{function} gave no result of kubefn's: {why}"))?)
}
