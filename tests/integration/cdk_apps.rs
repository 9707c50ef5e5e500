//! The package in `infra/cdk`, as `npm pack` has made it, with the real CDK and on MiniStack.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use kubefn_lab::AWS_VARIABLES;
use tempfile::TempDir;

use crate::ministack::*;
use crate::pages::blocks;
use crate::support::*;
use crate::surroundings::*;

fn package() -> PathBuf {
    repository().join("infra/cdk")
}

/// A program of Node's, which finds our CLI and MiniStack and reports to nobody.
fn node_program(program: impl AsRef<Path>, home: &TempDir) -> Command {
    let path = format!(
        "{}:{}",
        binary("").display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new(program.as_ref());
    command
        .env_clear()
        .envs(AWS_VARIABLES)
        .env("AWS_ENDPOINT_URL", LAB.ministack_url())
        .env("CDK_DISABLE_CLI_TELEMETRY", "true")
        .env("CDK_DISABLE_VERSION_CHECK", "true")
        .env("HOME", home.path())
        .env("TMPDIR", home.path())
        .env("PATH", path)
        .current_dir(home);
    command
}

/// Gives all that a program printed, after asserting whether it succeeded.
#[track_caller]
fn printed_by(command: &mut Command, succeeds: bool) -> String {
    let output = output_of(command, "");
    let printed = text(&[output.stdout, output.stderr].concat());
    assert_eq!(output.status.success(), succeeds, "{printed}");
    printed
}

/// Runs a program that only synthesizes, and so needs no real zips.
#[track_caller]
fn synthesize(command: &mut Command) -> String {
    let code = zip_with("bootstrap", ARM64_HEADER);
    let tools = zip_with("bin/helm", ARM64_HEADER);
    // The CDK takes a file for an archive by its extension.
    let folder = tempfile::tempdir().unwrap();
    for (variable, zip) in [("KUBEFN_ZIP", &code), ("KUBEFN_TOOLS_ZIP", &tools)] {
        let named = folder.path().join(format!("{variable}.zip"));
        std::fs::copy(zip, &named).unwrap();
        command.env(variable, named);
    }
    printed_by(command, true)
}

/// One stack of `infra/cdk/test/deployed.mjs`, whose namespace starts with the ConfigMaps `a` and `b`.
struct App {
    home: TempDir,
    bench: Bench,
    scene: Value,
}

impl App {
    fn new(mut scene: Value) -> Self {
        static BOOTSTRAP: Once = Once::new();
        let bench = Bench::prepared();
        scene["name"] = unique("app").into();
        scene["namespace"] = bench.namespace.as_str().into();
        let home = tempfile::tempdir().unwrap();
        BOOTSTRAP.call_once(|| {
            let bootstrap = ["bootstrap", "aws://000000000000/us-east-1"];
            printed_by(cdk(&home).args(bootstrap), true);
        });
        Self { home, bench, scene }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let app = format!("node {}", package().join("test/deployed.mjs").display());
        let mut command = cdk(&self.home);
        command
            .args(arguments)
            .args(["--app", &app])
            .env("SCENE", self.scene.to_string())
            .env("KUBEFN_ZIP", &*REAL_ZIP)
            .env("KUBEFN_TOOLS_ZIP", &*TOOLS_ZIP);
        command
    }

    #[track_caller]
    fn deploy(&mut self, setting: &str, value: &str, succeeds: bool) -> String {
        self.scene[setting] = value.into();
        let mut deploy = self.command(&["deploy", "--require-approval=never"]);
        printed_by(&mut deploy, succeeds)
    }

    #[track_caller]
    fn destroy(&self) {
        printed_by(&mut self.command(&["destroy", "--force"]), true);
        assert_eq!(self.bench.config_maps(), "a=1 b=1");
    }
}

fn cdk(home: &TempDir) -> Command {
    let mut command = node_program(package().join("node_modules/.bin/cdk"), home);
    command.arg("--no-notices");
    command
}

#[test]
fn the_constructs_synthesize_for_each_kind_of_cluster() {
    let home = tempfile::tempdir().unwrap();
    let tests = package().join("test/synthesis.test.mjs");
    let printed = synthesize(node_program("node", &home).arg("--test").arg(tests));
    assert_contains(&printed, "fail 0");
}

#[test]
fn the_example_compiles_against_the_packed_package_and_synthesizes() {
    // `make test` installs the package here.
    let project = tempfile::tempdir_in(repository().join("target/cdk")).unwrap();
    for block in blocks("docs/cdk.md") {
        block.save_in(project.path());
    }
    std::fs::create_dir(project.path().join("k8s")).unwrap();
    std::fs::write(
        project.path().join("k8s/a.json"),
        config_map("a", "1").to_string(),
    )
    .unwrap();
    let mut compile = node_program(package().join("node_modules/.bin/tsc"), &project);
    compile.args(["--strict", "--skipLibCheck", "--module", "node16", "app.ts"]);
    printed_by(&mut compile, true);

    let template = synthesize(cdk(&project).args(["synth", "--app", "node app.js"]));
    for part in [
        "Custom::KubefnSync",
        "Releasepodinfo",
        "Outputs.ServiceToken",
    ] {
        assert_contains(&template, part);
    }
}

#[test]
fn a_new_cluster_and_the_typed_constructs_are_created_updated_and_deleted() {
    let mut app = App::new(json!({"flavour": "new-v2", "typed": true}));
    assert_contains(
        &app.deploy("v", "2", true),
        "Result = configmap/run created",
    );
    app.deploy("v", "3", true);
    let expected = "a=patched-3 b=1 chart=3 folder=3 manifest=3 release=3 run=3 sync-3=3";
    assert_eq!(app.bench.config_maps(), expected);

    let mut operator = Team::hollow(json!({}));
    operator.aim_at(&format!("kubefn-{}", app.scene["name"].text()));
    assert_contains(&operator.kubefn("schedules"), "yearly");
    app.destroy();
}

#[test]
fn the_stock_resources_of_an_imported_cluster_are_created_updated_and_deleted() {
    let mut app = App::new(json!({"flavour": "imported"}));
    assert_contains(&app.deploy("v", "2", true), "Read = 2");
    app.deploy("v", "3", true);
    assert_eq!(
        app.bench.config_maps(),
        "a=patched-3 b=1 chart=3 manifest=3"
    );
    app.destroy();
}

#[test]
fn a_deployed_stack_moves_over_and_its_objects_live_on() {
    let mut earlier = Team::new(json!({}));
    earlier.module = earlier.module.with("KUBEFN_TOOLS_ZIP", TOOLS_ZIP.display());
    earlier.kubefn("deploy --tools -p SourceArns=arn:aws:s3:::*");
    let token = earlier.described("Outputs", "ServiceToken");
    let mut app = App::new(json!({"flavour": "imported-v2", "earlierProvider": token}));
    app.deploy("v", "2", true);
    let identities = |app: &App| {
        app.bench.real(
            "get cm -o jsonpath={.items[*].metadata.uid}{.items[*].data.v}",
            "",
        )
    };
    let before = identities(&app);

    let too_early = app.deploy("migration", "adopt", false);
    assert_contains(&too_early, "deploy-migration-retain-first");
    for step in ["retain", "adopt", "finished"] {
        app.deploy("migration", step, true);
        assert_eq!(identities(&app), before, "after {step}");
    }
    app.destroy();
}
