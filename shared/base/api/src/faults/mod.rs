//! What is wrong with a module, and where.
//!
//! It is here, and not with the module, because each feature checks its own part of `kubefn.yaml`.

mod read;

use std::fmt;

use kubefn_formats::yaml;
use kubefn_k8s::object::Fields;
use serde_json::Value;

use crate::command::{Command, CommandFields};

/// The file in which a module declares itself.
pub const FILE_NAME: &str = "kubefn.yaml";
/// The fields of a command that say what it runs.
const PROGRAM_FIELDS: [&str; 5] = ["kubectl", "shell", "rhai", "sync", "helm"];
/// Those that say where it runs.
const TARGET_FIELDS: [&str; 2] = ["cluster", "clusters"];

/// One thing that is wrong with a module.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// The keys that lead to it in `kubefn.yaml`. For a list's item, the step is its name or index.
    pub path: Vec<String>,
    /// Set where the fault is in another file, such as a script that `path` names.
    pub file: Option<String>,
    /// Its line in that file. Before [`Faults::located`], for a script that stands in
    /// `kubefn.yaml`, it is the line within the script.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// The module may work all the same.
    pub is_warning: bool,
}

/// Collects faults. Each path that it is given starts at the place that is being checked.
#[derive(Default)]
pub struct Faults {
    place: Vec<String>,
    /// In the order in which they were found.
    pub found: Vec<Fault>,
}

impl Faults {
    /// Adds an error. The caller may go on to give it a line, or make it a warning.
    pub fn add(&mut self, path: &[&str], message: impl fmt::Display) -> &mut Fault {
        let mut whole_path = self.place.clone();
        whole_path.extend(path.iter().map(|step| step.to_string()));
        self.found.push_mut(Fault {
            path: whole_path,
            file: None,
            line: None,
            message: message.to_string(),
            is_warning: false,
        })
    }

    /// Adds the result's error if it has one, and otherwise gives its value.
    pub fn note<T>(&mut self, path: &[&str], result: Result<T, impl fmt::Display>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add(path, error);
                None
            }
        }
    }

    /// Whether this field of the current place has a fault, and so was left out when it was read.
    pub fn has(&self, field: &str) -> bool {
        self.found
            .iter()
            .any(|fault| match fault.path.split_last() {
                Some((last, place)) => last == field && place == self.place,
                None => false,
            })
    }

    /// Makes a command of the fields under this key, and notes why if they do not make one.
    pub fn read_command(&mut self, key: &str, fields: CommandFields) -> Option<Command> {
        let command = Command::try_from(fields);
        // What was left out of the program would be reported as missing, though its author sees it.
        if self.within(&[key], |faults| faults.has_any_in(&PROGRAM_FIELDS)) {
            return command.ok().filter(|command| command.validate().is_ok());
        }
        let command = self.note(&[key], command)?;
        // Without its cluster, the command would be checked as one for the module's only cluster.
        if self.within(&[key], |faults| faults.has_any_in(&TARGET_FIELDS)) {
            return None;
        }
        Some(command)
    }

    /// Whether one of these fields of the current place has a fault, at any depth.
    fn has_any_in(&self, fields: &[&str]) -> bool {
        let paths = self.found.iter().map(|fault| fault.path.as_slice());
        let mut below = paths.filter_map(|path| path.strip_prefix(self.place.as_slice())?.first());
        below.any(|field| fields.contains(&field.as_str()))
    }

    /// Runs a check with this path as its place.
    pub fn within<T>(&mut self, path: &[&str], check: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.place.len();
        self.place.extend(path.iter().map(|step| step.to_string()));
        let checked = check(self);
        self.place.truncate(depth);
        checked
    }

    /// The faults with their lines in this text of `kubefn.yaml`, in the order of those lines.
    pub fn located(self, text: &str) -> Vec<Fault> {
        let mut faults = self.found;
        if faults.is_empty() {
            return faults;
        }
        // If the text is not YAML, that is the only fault, and it has its line already.
        let document = yaml::parse(text).unwrap_or(Value::Null);
        let lines = yaml::Lines::of(text);
        for fault in &mut faults {
            if fault.file.is_some() {
                continue;
            }
            let place = lines.find(&with_indexes(&fault.path, &document));
            fault.line = match fault.line {
                Some(line) if fault.path.is_empty() => Some(line),
                // Only in a block scalar are a script's lines those of the file.
                Some(line_in_script) if place.is_block => Some(place.line + line_in_script),
                _ => Some(place.line),
            };
        }
        faults.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        // Commands that share a script would each report its faults.
        faults.dedup_by(|a, b| a.file == b.file && a.line == b.line && a.message == b.message);
        faults
    }
}

/// The path with each item's name replaced by its index in its list.
fn with_indexes(path: &[String], mut value: &Value) -> Vec<String> {
    let mut steps = Vec::new();
    for step in path {
        match index_of(step, value) {
            Some(index) => {
                value = &value[index];
                steps.push(index.to_string());
            }
            None => {
                value = &value[step];
                steps.push(step.clone());
            }
        }
    }
    steps
}

/// Where two items have one name the last is meant, since that is the one that is used twice.
fn index_of(step: &str, list: &Value) -> Option<usize> {
    if !list.is_array() {
        return None;
    }
    // An interpreter has no name, and goes by its kind.
    let is_named = |item: &Value| item.get("name").unwrap_or(&item["kind"]) == step;
    list.list().iter().rposition(is_named).or(step.parse().ok())
}

/// As a compiler reports one: `file:line: message`.
impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let file = self.file.as_deref().unwrap_or(FILE_NAME);
        write!(formatter, "{file}:{}: ", self.line.unwrap_or(1))?;
        if self.is_warning {
            formatter.write_str("warning: ")?;
        }
        let path = self.path.join(".");
        if path.is_empty() {
            formatter.write_str(&self.message)
        } else if self.file.is_some() {
            write!(
                formatter,
                "{} (named in {FILE_NAME} at {path})",
                self.message
            )
        } else {
            write!(formatter, "{path}: {}", self.message)
        }
    }
}
