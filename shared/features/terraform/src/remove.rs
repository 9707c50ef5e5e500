//! Delete, and the removal of what an update has left behind.

use kubefn_api::command::{Command, Program};
use kubefn_api::sync::Release;

use crate::error::TerraformError;
use crate::input::Input;
use crate::record::Record;
use crate::request::Request;
use crate::site::{Site, Worker};

type Result<T> = std::result::Result<T, TerraformError>;

/// Removes whatever this instance still holds. A cluster that is gone holds nothing.
pub async fn perform(worker: Worker<'_>, request: &Request) -> Result<()> {
    let input = request.input()?;
    let removing = async {
        let site = worker.open(&input.command).await?;
        for record in site.records_of(&[&input.id]).await? {
            if record.instance.as_deref() == Some(request.instance(&input)) {
                remove(worker, &site, &record, removal_of(&record, &input)).await?;
            }
        }
        Ok(())
    };
    unless_gone(removing.await)
}

/// Removes a resource from the cluster of its previous input, now that it is at `home`.
pub async fn left_behind(
    worker: Worker<'_>,
    previous: &Input,
    home: &Site,
    input: &Input,
) -> Result<()> {
    let removing = async {
        let site = worker.open(&previous.command).await?;
        let ours = home.find(&input.target).await?;
        for record in site.records_of(&[&previous.id]).await? {
            // It would be the record that was just written, if the two clusters were one.
            if Some(&record) != ours.as_ref() {
                remove(worker, &site, &record, removal_of(&record, previous)).await?;
            }
        }
        Ok(())
    };
    unless_gone(removing.await).map_err(|error| error.about("the previous cluster"))
}

/// Runs the removal and deletes the record, unless another has taken the target since it was seen.
pub async fn remove(
    worker: Worker<'_>,
    site: &Site,
    seen: &Record,
    removal: Option<Command>,
) -> Result<()> {
    let removing = async {
        let Some(found) = site.find(&seen.target).await? else {
            return Ok(());
        };
        if found.id != seen.id || found.instance != seen.instance {
            return Ok(());
        }
        // A removal that fails halfway must not look like a resource that is whole.
        let unsettled = Record {
            applied: None,
            ..found
        };
        site.save(&unsettled).await?;
        if let Some(removal) = removal {
            run_removal(worker, removal).await?;
        }
        site.forget(&seen.target).await
    };
    site.exclusively(&seen.target, removing).await
}

fn removal_of(record: &Record, input: &Input) -> Option<Command> {
    if record.target.is_command() {
        input.on_delete.clone()
    } else {
        record.target.removal(&input.command)
    }
}

async fn run_removal(worker: Worker<'_>, mut removal: Command) -> Result<()> {
    worker.run(&removal).await?;
    if let Program::Sync(spec) = &mut removal.program {
        // No later sync will come for what was kept, so another resource must be free to take it.
        spec.release = Some(Release::All);
        worker.run(&removal).await?;
    }
    Ok(())
}

fn unless_gone(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.is_cluster_gone() => Ok(()),
        other => other,
    }
}
