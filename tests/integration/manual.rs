//! What the manual refers to: other pages, tests, error messages, and the schema of its modules.

use std::path::Path;
use std::process::Command;

use kubefn_formats::yaml;

use crate::pages::{blocks, files_under, pages};
use crate::support::*;

/// Reads a schema and some named documents, and prints each document's worst fault.
const VALIDATE: &str = "
import json, sys, jsonschema
schema, documents = json.load(sys.stdin)
for name, document in documents:
    fault = jsonschema.exceptions.best_match(jsonschema.Draft7Validator(schema).iter_errors(document))
    if fault: print(name, fault.message)";

fn rust_sources(folders: &[&str]) -> String {
    let files = folders.iter().flat_map(|folder| files_under(folder, ".rs"));
    files.map(read_from_repository).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    let is_kept = |character: &char| character.is_alphanumeric() || "-_ ".contains(*character);
    let kept: String = words.chars().filter(is_kept).collect();
    kept.replace(' ', "-")
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };
    if anchor.is_empty() || !target.exists() {
        return target.exists();
    }
    let text = read_from_repository(target);
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor_of(heading) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let mut pages = pages();
    pages.extend(files_under("examples", ".md"));
    let mut broken = Vec::new();
    for page in pages {
        for rest in read_from_repository(&page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            if !link.starts_with("https://") && !leads_somewhere(&page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let sources = rust_sources(&["tests/integration"]);
    let page = read_from_repository("docs/security.md");
    let code_spans = page.split('`').skip(1).step_by(2);
    let test_names: Vec<&str> = code_spans
        .filter(|span| span.matches('_').count() > 2)
        .collect();
    assert!(test_names.len() > 20);
    for name in test_names {
        assert!(sources.contains(&format!("#[test]\nfn {name}(")), "{name}");
    }
}

#[test]
fn every_message_that_is_explained_is_one_of_ours() {
    // A long message is broken over several lines of source.
    let sources = rust_sources(&["shared", "cli", "infra/lab"]).replace("\\\n", "");
    let sources = Vec::from_iter(sources.split_whitespace()).join(" ");
    let page = read_from_repository("docs/troubleshooting.md");
    let messages: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix("### "))
        .collect();
    assert!(messages.len() > 20);
    let mut parts: Vec<&str> = messages
        .iter()
        .flat_map(|message| message.split('…'))
        .collect();
    parts.retain(|part| !sources.contains(part.trim()));
    assert!(parts.is_empty(), "{parts:#?}");
}

fn schema() -> Value {
    let printed = output_of(Command::new(binary("kubefn")).arg("schema"), "");
    serde_json::from_slice(&printed.stdout).unwrap()
}

fn undescribed_fields(schema: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (name, field) in schema["properties"].entries() {
        if field["description"].is_null() {
            names.push(name.clone());
        }
    }
    let parts = schema.entries().map(|(_, part)| part).chain(schema.list());
    names.extend(parts.flat_map(undescribed_fields));
    names
}

#[test]
fn the_schema_describes_each_field() {
    assert_eq!(undescribed_fields(&schema()), Vec::<String>::new());
}

#[test]
fn the_schema_takes_each_module_of_the_docs_and_the_examples_and_no_typo() {
    let mut modules = vec![json!(["typo", {"name": "a", "schedule": []}])];
    let mut add = |path: &Path, text: &str| modules.push(json!([path, yaml::parse(text).unwrap()]));
    for path in files_under("examples", "/kubefn.yaml") {
        add(&path, &read_from_repository(&path));
    }
    for page in pages() {
        for block in blocks(&page) {
            // The page on `check` shows a module with faults, and says so in a comment.
            if block.file_name() == Some("kubefn.yaml") && !block.text.contains("# wrong") {
                add(&page, &block.text);
            }
        }
    }
    assert!(modules.len() > 20);
    let mut python = Command::new(LAB.programs.with_file_name("moto").join("bin/python"));
    let output = output_of(
        python.args(["-c", VALIDATE]),
        &json!([schema(), modules]).to_string(),
    );
    let faults = text(&[output.stdout, output.stderr].concat());
    assert!(
        faults.starts_with("typo ") && faults.lines().count() == 1,
        "{faults}"
    );
}

#[test]
fn a_block_that_shows_a_file_of_the_checkout_is_current() {
    let path = "infra/stacks/namespace.yaml";
    let shown = blocks("docs/stacks.md").remove(0).text;
    assert_eq!(shown, format!("# {path}\n{}", read_from_repository(path)));
}
