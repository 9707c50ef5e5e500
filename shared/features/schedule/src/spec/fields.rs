//! A schedule as users write it, and the checks on the way from that to a [`Schedule`].

use std::time::Duration;

use jiff::Timestamp;
use kubefn_api::command::{CommandFields, PositiveDuration};
use kubefn_api::faults::Faults;
use kubefn_clock::Backoff;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Concurrency, Expression, Missed, Schedule, Timing, Zone};

const MIN_INTERVAL: Duration = Duration::from_secs(10);
const MAX_RETRIES: u32 = 10;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(5);
/// The pause before a retry doubles only up to this, though a longer `backoff` is honoured.
const MAX_BACKOFF: Duration = Duration::from_mins(15);

/// A command that runs at set times. It has exactly one of `cron` and `every`.
#[derive(Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a schedule"
)]
#[schemars(rename = "Schedule")]
pub struct ScheduleFields {
    /// The schedule's state and history are kept under this name.
    name: String,
    /// Five fields as in a CronJob, a macro such as `@daily`, or EventBridge's `cron(...)` or
    /// `rate(...)`.
    #[schemars(with = "Option<String>")]
    cron: Option<Expression>,
    /// An interval of 10 s or more, counted from `startTime`, else from the Unix epoch.
    every: Option<PositiveDuration>,
    /// An IANA name such as `Europe/Berlin`. The default is UTC.
    #[schemars(with = "Option<String>")]
    time_zone: Option<Zone>,
    /// No slot is earlier than this RFC 3339 time.
    #[schemars(with = "Option<String>")]
    start_time: Option<Timestamp>,
    /// No slot is later than this RFC 3339 time.
    #[schemars(with = "Option<String>")]
    end_time: Option<Timestamp>,
    /// The schedule ends once this many slots have succeeded.
    completions: Option<u64>,
    /// A suspended schedule has no slots.
    #[serde(default)]
    suspend: bool,
    /// How often a slot that failed or was lost is started again.
    #[serde(default)]
    retries: u32,
    /// The wait before the first retry, which doubles for each further one. The default is 5 s.
    backoff: Option<PositiveDuration>,
    /// Whether a run may start while an earlier one is still going.
    #[serde(default)]
    concurrency: Concurrency,
    /// What becomes of the slots that fell due while kubefn was not running.
    #[serde(default)]
    missed: Missed,
    /// A slot that cannot start within this time is skipped.
    starting_deadline: Option<PositiveDuration>,
    /// What is run. Its `input` gains `schedule` and `scheduledTime`.
    run: CommandFields,
}

impl Schedule {
    /// Reads one of the module's `schedules`, and notes all that is wrong with it.
    ///
    /// It gives nothing if the name or the command is unclear. Despite any other fault it gives a
    /// schedule, so that the module can go on to check its command. That one must not be run.
    pub fn read(item: Value, faults: &mut Faults) -> Option<Self> {
        let fields: ScheduleFields = faults.read(item)?;
        fields.check_timing(faults);
        fields.check_bounds(faults);
        let run = faults.read_command("run", fields.run)?;

        let timing = match (fields.cron, fields.every) {
            (Some(expression), _) => Timing::Cron {
                expression,
                zone: fields.time_zone,
            },
            (None, Some(every)) if every.0 >= MIN_INTERVAL => Timing::Every(every.0),
            // This has been noted as a fault, so any timing will do.
            (None, _) => Timing::Every(MIN_INTERVAL),
        };
        let first_pause = fields.backoff.map_or(DEFAULT_BACKOFF, |pause| pause.0);
        Some(Self {
            name: fields.name,
            timing,
            start_time: fields.start_time,
            end_time: fields.end_time,
            completions: fields.completions,
            suspend: fields.suspend,
            retries: fields.retries,
            backoff: Backoff {
                first: first_pause,
                longest: MAX_BACKOFF.max(first_pause),
            },
            concurrency: fields.concurrency,
            missed: fields.missed,
            starting_deadline: fields.starting_deadline.map(|limit| limit.0),
            run,
        })
    }
}

impl ScheduleFields {
    /// A field that is missing because it could not be read has its fault, and gets no second.
    fn check_timing(&self, faults: &mut Faults) {
        let has_one_timing = self.cron.is_some() != self.every.is_some();
        if !has_one_timing && !faults.has("cron") && !faults.has("every") {
            faults.add(&[], "give exactly one of `cron` and `every`");
        }
        if let Some(PositiveDuration(interval)) = self.every
            && (interval < MIN_INTERVAL || interval.subsec_nanos() != 0)
        {
            faults.add(&["every"], "must be whole seconds, and 10 s at least");
        }
        let is_interval = self.cron.as_ref().is_none_or(Expression::is_rate);
        if self.time_zone.is_some() && is_interval && !faults.has("cron") {
            faults.add(
                &["timeZone"],
                "has no effect on an interval: give `startTime` an offset, or use a cron \
                 expression",
            );
        }
    }

    fn check_bounds(&self, faults: &mut Faults) {
        if let Some(start) = self.start_time {
            if start.subsec_nanosecond() != 0 {
                faults.add(&["startTime"], "must be a whole second");
            }
            if self.end_time.is_some_and(|end| end < start) {
                faults.add(&["endTime"], "is before `startTime`");
            }
        }
        if self.completions == Some(0) {
            faults.add(
                &["completions"],
                "must be 1 at least; `suspend: true` stops a schedule",
            );
        }
        if self.retries > MAX_RETRIES {
            faults.add(&["retries"], format!("must be {MAX_RETRIES} at most"));
        }
        if !self.run.input.is_null() && !self.run.input.is_object() {
            faults.add(
                &["run", "input"],
                "must be a map, since it gains `schedule` and `scheduledTime`",
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn places(faults: &Faults) -> Vec<String> {
        let paths = faults.found.iter().map(|fault| fault.path.join("."));
        paths.collect()
    }

    #[test]
    fn a_command_without_a_program_hides_no_other_fault() {
        let item = json!({"name": "s", "every": "5s", "retries": 11, "run": {"input": 1}});
        let mut faults = Faults::default();
        assert!(Schedule::read(item, &mut faults).is_none());
        assert_eq!(places(&faults), ["every", "retries", "run.input", "run"]);
    }

    #[test]
    fn a_bad_expression_is_one_fault_and_leaves_the_command_to_be_checked() {
        let item = json!({
            "name": "s",
            "cron": "rate(0 days)",
            "timeZone": "Europe/Berlin",
            "run": {"shell": ":"},
        });
        let mut faults = Faults::default();
        assert!(Schedule::read(item, &mut faults).is_some());
        assert_eq!(places(&faults), ["cron"]);
    }
}
