//! The examples in the README and the docs.
//!
//! A page's blocks are taken in order, in one directory and in a namespace of its own that holds a
//! Deployment `web`. A block that names a file is saved there. A `console` block is run, and must
//! print what it shows, where `…` stands for any text and `shop` for the namespace. A module that
//! no such block follows must pass `kubefn check`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubefn_formats::{glob, yaml};
use kubefn_lab::Message;
use tempfile::TempDir;

use crate::cli::shell_in;
use crate::ministack::{REAL_ZIP, TOOLS_ZIP, Team};
use crate::pages::{blocks, pages};
use crate::programs::tool_folders;
use crate::support::*;

const TUTORIAL: &str = "docs/tutorial.md";
/// The README's chart is there, and tests reach only loopback.
const PODINFO_REPOSITORY: &str = "https://stefanprodan.github.io/podinfo";
const PODINFO_VERSION: &str = "6.14.1";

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

    fn shows(&self, printed: &str) -> bool {
        let pattern = without_glob_syntax(&self.shown_output).replace('…', "*");
        glob::matches(&pattern, &without_glob_syntax(printed))
    }
}

fn without_glob_syntax(text: &str) -> String {
    text.trim().replace(['[', '*', '?'], "_")
}

/// Someone who works through one page at a terminal.
struct Reader {
    page: PathBuf,
    directory: TempDir,
    bench: Bench,
    /// Lines of bash that come before each example.
    profile: String,
}

impl Reader {
    fn new(page: &Path, profile: &str) -> Self {
        let bench = Bench::new();
        bench.real("create deployment web --image=nginx --replicas=2", "");
        let tools = &tool_folders()[1];
        let servers = LAB.programs.display();
        Self {
            page: page.into(),
            directory: directory(&[]),
            bench,
            profile: format!(
                "exec 2>&1\n\
                 export KUBEFN_TOOLS={tools} KUBEBUILDER_ASSETS={servers} PATH=$PATH:{tools}\n\
                 {profile}\n"
            ),
        }
    }

    /// Gives the exit code, and both streams as a terminal would show them.
    fn run(&self, script: &str) -> (i32, String) {
        let mut script = format!("{}{script}", self.profile);
        if script.contains(PODINFO_REPOSITORY) {
            script = script.replace(PODINFO_REPOSITORY, &podinfo_stand_in());
        }
        let namespace = &self.bench.namespace;
        let script = script.replace("--namespace shop", &format!("--namespace {namespace}"));
        let (exit_code, printed, _) = shell_in(self.directory.path(), &script, namespace);
        (exit_code, printed.replace(namespace, "shop"))
    }

    fn work_through(&self) {
        let page = self.page.display();
        let mut has_untried_module = false;
        for block in blocks(&self.page) {
            let is_module = block.file_name() == Some("kubefn.yaml");
            if is_module && has_untried_module {
                self.check_module();
            }
            has_untried_module |= is_module;
            block.save_in(self.directory.path());
            match block.language.as_str() {
                "yaml" => assert!(
                    block.file_name().is_some(),
                    "{page}: no file name in\n{}",
                    block.text
                ),
                "console" => {
                    let example = Example::parse(&block.text);
                    let (_, printed) = self.run(&example.script);
                    assert!(
                        example.shows(&printed),
                        "{page}:\n{}printed:\n{printed}",
                        block.text
                    );
                    has_untried_module = false;
                }
                _ => {}
            }
        }
        if has_untried_module {
            self.check_module();
        }
    }

    fn check_module(&self) {
        let (exit_code, printed) = self.run("kubefn check");
        assert_eq!(exit_code, 0, "{}: {printed}", self.page.display());
    }
}

/// The URL of a repository in which helm's own starter chart has podinfo's name and version.
fn podinfo_stand_in() -> String {
    let folder = directory(&[]);
    for arguments in [
        "create podinfo",
        &format!("package podinfo --version {PODINFO_VERSION}"),
        "repo index .",
    ] {
        let mut helm = Command::new(LAB.programs.join("helm"));
        let output = output_of(helm.args(arguments.split(' ')).current_dir(&folder), "");
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
    let server = kubefn_lab::serve(move |request| {
        let content = fs::read(folder.path().join(&request.path()[1..])).ok()?;
        Some(Message::response(200, content))
    });
    server.unwrap()
}

/// `PAGE=word` narrows this to the pages whose paths hold the word.
#[test]
fn every_example_prints_what_it_shows() {
    let wanted = std::env::var("PAGE").unwrap_or_default();
    let mut pages = pages();
    pages.retain(|page| page.to_string_lossy().contains(&wanted) && !page.ends_with(TUTORIAL));
    assert!(!pages.is_empty());
    for page in pages {
        Reader::new(&page, "").work_through();
    }
}

/// `KUBEFN_DOWNLOAD` may name an unpacked download, which is then all that the reader has.
#[test]
fn the_tutorial_works_on_the_lab() {
    let programs = match std::env::var("KUBEFN_DOWNLOAD") {
        Ok(download) => format!("PATH={download}:/usr/bin:/bin"),
        Err(_) => format!(
            "KUBEFN_ZIP={} KUBEFN_TOOLS_ZIP={}",
            REAL_ZIP.display(),
            TOOLS_ZIP.display()
        ),
    };
    let profile = format!("export AWS_ENDPOINT_URL={} {programs}", LAB.ministack_url());
    Reader::new(Path::new(TUTORIAL), &profile).work_through();
}

#[test]
fn the_workflows_are_valid_and_the_examples_steps_work() {
    let workflow = blocks("docs/github-actions.md").remove(0);
    let release = read_from_repository(".github/workflows/release.yaml");
    let linter = kubefn_lab::terraform_programs().unwrap().join("actionlint");
    for workflow in [&workflow.text, &release] {
        let linted = output_of(Command::new(&linter).arg("-"), workflow);
        assert!(linted.status.success(), "{}", text(&linted.stdout));
    }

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
