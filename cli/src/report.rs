//! What `kubefn run` shows after a command: its value, its changes as a diff, and why it failed.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};

use kubefn_api::ErrorType;
use kubefn_api::command::{Command, Program};
use kubefn_api::outcome::{Action, Change, Outcome, RunResult, Unfinished};
use kubefn_formats::grid::Grid;
use kubefn_formats::yaml;
use serde_json::Value;

use crate::print;

/// By their ANSI codes.
#[derive(Clone, Copy)]
enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// How much is shown of a run's changes.
#[derive(Clone, Copy)]
pub enum Detail {
    /// How many there are of each action and kind.
    Counts,
    /// Each change, with its fields' old and new values.
    Fields,
}

/// Shows each cluster's result. Only the command's own output and value go to stdout.
pub fn show(command: &Command, outcome: &Outcome, detail: Detail) {
    let mut results = Vec::from_iter(outcome.results());
    results.retain(|result| !result.earlier && (!result.skipped || result.duration_ms > 0));
    results.sort_by_key(|result| result.wave);
    for result in results {
        match (&result.cluster, result.wave) {
            (Some(cluster), Some(wave)) => eprintln!("== {cluster} (wave {wave})"),
            (Some(cluster), None) => eprintln!("== {cluster}"),
            (None, _) => {}
        }
        // These are empty where the streams were passed on as they came.
        let _ = io::stdout().write_all(result.stdout.as_bytes());
        eprint!("{}", result.stderr);
        // A sync's value only repeats what its lines have said.
        if !matches!(command.program, Program::Sync(_) | Program::Helm(_)) {
            show_value(&result.value);
        }
        if result.replayed {
            eprintln!("kubefn: this key has succeeded before, so nothing was run");
        }
        if command.dry_run || command.diff {
            show_changes(command, result, detail);
        }
        show_failure(command, result);
    }
    if command.rollout.is_some() || command.resume.is_some() {
        show_unfinished(outcome, command);
    }
}

/// Names each cluster on which a rollout has failed or that it has not reached, in whichever leg.
fn show_unfinished(outcome: &Outcome, command: &Command) {
    let Unfinished {
        failed_clusters,
        skipped_clusters,
    } = outcome.unfinished();
    for (words, names) in [
        ("failed on", failed_clusters),
        ("not reached:", skipped_clusters),
    ] {
        if !names.is_empty() {
            eprintln!("kubefn: {words} {}", names.join(", "));
        }
    }
    let mut obstacles = outcome.results().iter().filter(|result| result.skipped);
    if let Some(failure) = obstacles.find_map(|result| result.error.as_ref()) {
        eprintln!("kubefn: {failure}");
    }
    if let Some(token) = outcome.retry_token()
        && !command.dry_run
    {
        eprintln!("kubefn: to leave out what has succeeded, add --resume {token}");
    }
}

fn show_value(value: &Value) {
    match value {
        Value::Null => {}
        Value::String(text) => print(text),
        other => print(format!("{other:#}")),
    }
}

fn show_changes(command: &Command, result: &RunResult, detail: Detail) {
    let count = result.change_count();
    // A script may start any program, and only what passes the gate is known.
    let scope = match command.program {
        Program::Shell(_) => " through kubefn",
        Program::Kubectl(_) | Program::Rhai(_) | Program::Sync(_) | Program::Helm(_) => "",
    };
    if command.dry_run && result.error.is_some() {
        eprintln!("\nDry run: nothing was written{scope}. Changes before it was stopped: {count}");
    } else if command.dry_run {
        eprintln!("\nDry run: nothing was written{scope}. Changes that would be made: {count}");
    } else {
        eprintln!("\nChanges made: {count}");
    }
    match detail {
        Detail::Counts => show_counts(&result.changes),
        Detail::Fields => show_fields(&result.changes),
    }
}

fn show_counts(changes: &[Change]) {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for change in changes {
        let doubt = if change.unverified {
            " (unverified)"
        } else {
            ""
        };
        *counts
            .entry(format!("{} {}{doubt}", change.action, change.kind))
            .or_default() += 1;
    }
    for (what, count) in counts {
        eprintln!("{what}: {count}");
    }
}

fn show_fields(changes: &[Change]) {
    let mut diff = Diff {
        text: String::new(),
        is_coloured: wants_colour(),
    };
    for change in changes {
        diff.add_change(change);
    }
    eprint!("{}", diff.text);
}

fn show_failure(command: &Command, result: &RunResult) {
    if let Some(failure) = &result.error {
        // kubectl says by itself that it could not connect.
        let has_been_said = matches!(command.program, Program::Kubectl(_))
            && failure.error_type == ErrorType::ClusterUnreachable;
        if !has_been_said {
            eprintln!("kubefn: {failure}");
        }
    }
    if result.cluster.is_some() && result.error.is_none() && result.exit_code != 0 {
        eprintln!("kubefn: exit code {}", result.exit_code);
    }
    if let Some(rollback) = &result.rollback {
        eprintln!("kubefn: {rollback}");
    }
}

fn wants_colour() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || io::stderr().is_terminal())
}

/// Changes as lines of text.
struct Diff {
    text: String,
    is_coloured: bool,
}

impl Diff {
    fn add_change(&mut self, change: &Change) {
        match change.action {
            Action::Create => self.add_line(Colour::Green, &format!("+ {change}")),
            Action::Update => self.add_line(Colour::Yellow, &format!("~ {change}")),
            Action::Delete => self.add_line(Colour::Red, &format!("- {change}")),
        }
        for (index, path) in change.paths.iter().enumerate() {
            let Some((before, after)) = change.values.get(index) else {
                self.add_line(Colour::Yellow, &format!("    {path} (value hidden)"));
                continue;
            };
            self.add_line(Colour::Yellow, &format!("    {path}"));
            if let Some(before) = before {
                self.add_value(Colour::Red, '-', before);
            }
            if let Some(after) = after {
                self.add_value(Colour::Green, '+', after);
            }
        }
    }

    fn add_value(&mut self, colour: Colour, sign: char, value: &Value) {
        for line in yaml::to_string(value).lines() {
            self.add_line(colour, &format!("    {sign} {line}"));
        }
    }

    fn add_line(&mut self, colour: Colour, line: &str) {
        if self.is_coloured {
            self.text += &format!("\x1B[{}m{line}\x1B[0m\n", colour as u8);
        } else {
            self.text += &format!("{line}\n");
        }
    }
}

/// Prints rows in aligned columns.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut grid = Grid::new(0, 3);
    grid.row(header);
    for row in rows {
        grid.row(row);
    }
    for line in grid.take().lines() {
        print(line.trim_end());
    }
}
