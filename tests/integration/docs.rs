//! The examples in the README and the docs.
//!
//! A page's blocks are taken in order, in one directory and in a namespace of its own that holds a
//! Deployment `web`. A block that names a file is saved there. A `console` block is run, and must
//! print what it shows, where `…` stands for any text and `shop` for the namespace.

use std::fs;
use std::path::{Path, PathBuf};

use std::process::Command;

use kubefn_formats::{glob, yaml};

use crate::cli::shell_in;
use crate::ministack::Team;
use crate::pages::blocks;
use crate::programs::tool_folders;
use crate::support::*;

/// One `console` block.
#[derive(Default)]
struct Example {
    /// The lines that follow a prompt.
    script: String,
    /// The other lines.
    shown_output: String,
}

impl Example {
    fn parse(block: &str) -> Self {
        let mut example = Self::default();
        for line in block.lines() {
            match line.strip_prefix("$ ").or(line.strip_prefix("> ")) {
                Some(command) => example.script += &format!("{command}\n"),
                None => example.shown_output += &format!("{line}\n"),
            }
        }
        example
    }

    /// Runs the script, and gives both of its streams as a terminal would show them.
    fn run(&self, directory: &Path, namespace: &str) -> String {
        let tools = &tool_folders()[1];
        let script = format!(
            "exec 2>&1\nexport KUBEFN_TOOLS={tools} KUBEBUILDER_ASSETS={}\n{}",
            LAB.programs.display(),
            self.script
        );
        let (_, printed, _) = shell_in(directory, &script, namespace);
        printed.replace(namespace, "shop")
    }

    fn shows(&self, printed: &str) -> bool {
        let pattern = without_glob_syntax(&self.shown_output).replace('…', "*");
        glob::matches(&pattern, &without_glob_syntax(printed))
    }
}

fn without_glob_syntax(text: &str) -> String {
    text.trim().replace(['[', '*', '?'], "_")
}

/// The files in a folder of the repository, and in the folders below it.
fn files_under(folder: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = vec![repository().join(folder)];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else {
                files.push(path);
            }
        }
    }
    files
}

#[test]
fn every_example_prints_what_it_shows() {
    let mut pages = files_under("docs");
    pages.push(repository().join("README.md"));
    let mut examples_run = 0;
    for path in pages {
        let bench = Bench::new();
        bench.real("create deployment web --image=nginx --replicas=2", "");
        let working_directory = directory(&[]);
        for block in blocks(&path) {
            block.save_in(working_directory.path());
            if block.language != "console" {
                continue;
            }
            let example = Example::parse(&block.text);
            let printed = example.run(working_directory.path(), &bench.namespace);
            let path = path.display();
            assert!(
                example.shows(&printed),
                "{path}:\n{}printed:\n{printed}",
                block.text
            );
            examples_run += 1;
        }
    }
    assert!(examples_run > 0);
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let sources: String = files_under("tests/integration")
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let page = fs::read_to_string(repository().join("docs/security.md")).unwrap();
    let code_spans = page.split('`').skip(1).step_by(2);
    let test_names: Vec<&str> = code_spans.filter(|span| span.contains('_')).collect();
    assert!(test_names.len() > 20);
    for name in test_names {
        assert!(sources.contains(&format!("#[test]\nfn {name}(")), "{name}");
    }
}

#[test]
fn the_workflow_is_valid_and_its_steps_work() {
    let workflow = blocks("docs/github-actions.md").remove(0);
    let linter = kubefn_lab::terraform_programs().unwrap().join("actionlint");
    let linted = output_of(Command::new(linter).arg("-"), &workflow.text);
    assert!(linted.status.success(), "{}", text(&linted.stdout));

    let mut team = Team::new(json!({}));
    team.module = team
        .module
        .with("KUBEBUILDER_ASSETS", LAB.programs.display());
    team.module.remove("kubefn.yaml");
    assert_eq!(team.module.cli("init").0, 0);
    let mut printed = String::new();
    for step in yaml::parse(&workflow.text).unwrap()["jobs"]["kubefn"]["steps"].list() {
        if let Some(arguments) = step["run"].text().strip_prefix("kubefn ") {
            let (exit_code, output) = team.module.cli(&arguments.replace("prod", &team.eks));
            assert_eq!(exit_code, 0, "{arguments}: {output}");
            printed += &output;
        }
    }
    assert_contains(&printed, "Dry run: nothing was changed");
    assert_contains(&printed, "CREATE_COMPLETE");
}
