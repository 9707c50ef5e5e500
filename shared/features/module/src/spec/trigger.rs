//! An item of the module's `triggers`, which is for AWS's messages or for a watch.

use kubefn_api::command::{Command, CommandFields, Target};
use kubefn_api::faults::Faults;
use kubefn_events::EventTrigger;
use kubefn_events::pattern::Pattern;
use kubefn_watch::trigger::{Watch, WatchTrigger};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A trigger, by its source.
pub enum Trigger {
    /// It runs for messages from AWS.
    Event(Box<EventTrigger>),
    /// It runs for changes in a cluster.
    Watch(Box<WatchTrigger>),
}

/// A command for each message that matches a pattern, or for each change that a watch sees.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a trigger")]
#[schemars(rename = "Trigger")]
pub(super) struct TriggerFields {
    /// What is stored about its runs is kept under this name.
    name: String,
    /// An EventBridge pattern.
    #[serde(rename = "match")]
    pattern: Option<Pattern>,
    /// Objects in a cluster.
    watch: Option<Watch>,
    /// Its `input` is the message, or a watch's `{type, object}`.
    run: Option<CommandFields>,
    /// For a watch: runs when an object is deleted, which our finalizer holds back until this has succeeded.
    finalize: Option<CommandFields>,
}

impl Trigger {
    /// Reads one item. It gives nothing if the item's source or its command is unclear.
    pub(super) fn read(item: Value, faults: &mut Faults) -> Option<Self> {
        let fields: TriggerFields = faults.read(item)?;
        fields.check(faults);
        let name = fields.name;
        let mut run = read_command("run", fields.run, faults);
        let mut finalize = read_command("finalize", fields.finalize, faults);
        match (fields.pattern, fields.watch) {
            (Some(pattern), None) => Some(Self::Event(Box::new(EventTrigger {
                name,
                pattern,
                run: run?,
            }))),
            (None, Some(watch)) => {
                for command in run.iter_mut().chain(&mut finalize) {
                    inherit_cluster(command, &watch);
                }
                Some(Self::Watch(Box::new(WatchTrigger {
                    name,
                    watch,
                    run,
                    finalize,
                })))
            }
            _ => None,
        }
    }

    /// Its name, which no other trigger of the module has.
    pub fn name(&self) -> &str {
        match self {
            Self::Event(trigger) => &trigger.name,
            Self::Watch(trigger) => &trigger.name,
        }
    }

    /// Its commands, each with its key.
    pub fn commands(&self) -> Vec<(&'static str, &Command)> {
        match self {
            Self::Event(trigger) => vec![("run", &trigger.run)],
            Self::Watch(trigger) => trigger.commands().collect(),
        }
    }
}

impl TriggerFields {
    /// A field that is missing because it could not be read already has its fault, and gets no second.
    fn check(&self, faults: &mut Faults) {
        let has_one_source = self.pattern.is_some() != self.watch.is_some();
        if !has_one_source && !faults.has("match") && !faults.has("watch") {
            faults.add(&[], "give one of `match` and `watch`");
        }
        if self.run.is_none() && self.finalize.is_none() && !faults.has("run") {
            faults.add(&[], "missing field `run`");
        }
        if let Some(finalize) = &self.finalize {
            if self.pattern.is_some() {
                faults.add(&["finalize"], "is for a watch");
            } else if finalize.dry_run || finalize.check == Some(false) {
                faults.add(
                    &["finalize"],
                    "must really succeed before an object is let go, so takes no `dryRun` or \
                     `check: false`",
                );
            }
        }
        if let Some(watch) = &self.watch {
            faults.within(&["watch"], |faults| watch.check(faults));
        }
    }
}

/// Reads a command whose `input` is an event.
pub(super) fn read_command(
    key: &str,
    fields: Option<CommandFields>,
    faults: &mut Faults,
) -> Option<Command> {
    let fields = fields?;
    if !fields.input.is_null() {
        faults.add(
            &[key, "input"],
            "would be replaced by the event. Give settings in `env`",
        );
    }
    faults.read_command(key, fields)
}

/// A watch's cluster is the default for its commands.
fn inherit_cluster(command: &mut Command, watch: &Watch) {
    if let Target::Default = command.target
        && let Some(cluster) = &watch.cluster
    {
        command.target = Target::One(cluster.clone());
    }
}
