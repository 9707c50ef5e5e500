//! The real OpenTofu and the real AWS provider, with the example of docs/terraform.md, on MiniStack.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use kubefn_lab::AWS_VARIABLES;
use tempfile::TempDir;

use crate::ministack::*;
use crate::pages::blocks;
use crate::support::*;
use crate::surroundings::*;

const PROVIDER: &str = r#"
provider "aws" {
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}"#;

/// A command that fails while the ConfigMap `broken` exists, and a resource that has Terraform
/// create each replacement of the modules' resources before it destroys the old one.
const MORE: &str = r#"
variable "round" { default = "1" }

module "command" {
  source        = "./modules/kubefn/command"
  function_name = module.kubefn.function_name
  cluster       = { eks = aws_eks_cluster.this.name }
  run = {
    namespace = "shop"
    env       = { ROUND = var.round }
    shell     = "kubectl get cm broken && exit 1; kubectl create cm round-$ROUND --from-literal=v=1"
  }
  on_destroy = { kubectl = "delete cm round-1 round-2" }
}

resource "terraform_data" "dependent" {
  input = module.basics.health
  lifecycle { create_before_destroy = true }
}

output "printed" { value = module.command.stdout }
"#;
const PASSWORD: &str = "never-in-the-state";

/// A working directory, with names of its own in place of the example's.
struct Workspace {
    directory: TempDir,
    bench: Bench,
    cluster: String,
}

impl Workspace {
    fn new() -> Self {
        let workspace = Self {
            directory: directory(&[("provider.tf", PROVIDER)]),
            bench: Bench::new(),
            cluster: unique("eks"),
        };
        let root = workspace.directory.path();
        for mut block in blocks("docs/terraform.md") {
            block.text = workspace.localized(&block.text);
            block.save_in(root);
        }
        fs::write(root.join("more.tf"), workspace.localized(MORE)).unwrap();
        fs::create_dir(root.join("modules")).unwrap();
        symlink(
            repository().join("infra/terraform"),
            root.join("modules/kubefn"),
        )
        .unwrap();
        fs::create_dir(root.join("charts")).unwrap();
        let mut helm = Command::new(LAB.programs.join("helm"));
        let created = output_of(helm.args(["create", "charts/site"]).current_dir(root), "");
        assert!(created.status.success());

        let parameter = format!("/{}/password", workspace.bench.namespace);
        let secret = json!({"Name": parameter, "Value": PASSWORD, "Type": "SecureString"});
        aws("ssm", "put_parameter", secret);
        let trust = json!({"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "eks.amazonaws.com"}},
        ]});
        let role =
            json!({"RoleName": workspace.cluster, "AssumeRolePolicyDocument": trust.to_string()});
        let role = aws("iam", "create_role", role);
        // The lab runs no pods, so a Deployment is ready only with no replicas.
        let variables = json!({
            "cluster_role_arn": role["Role"]["Arn"],
            "subnet_ids": ["subnet-1", "subnet-2"],
            "secret_arns": [format!("arn:aws:ssm:us-east-1:000000000000:parameter{parameter}")],
            "replicas": 0,
        });
        fs::write(root.join("terraform.tfvars.json"), variables.to_string()).unwrap();
        workspace
    }

    fn localized(&self, text: &str) -> String {
        let text = text.replace("shop", &self.bench.namespace);
        text.replace("prod", &self.cluster)
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.directory.path().join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert_contains(&text, old);
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// Runs OpenTofu, which must end with this exit code. Gives all that it printed.
    #[track_caller]
    fn tofu(&self, arguments: &str, exit_code: i32) -> String {
        let programs = kubefn_lab::terraform_programs().unwrap();
        let mut tofu = Command::new(programs.join("tofu"));
        tofu.args(arguments.split(' '))
            .args(["-no-color", "-input=false"])
            .current_dir(&self.directory)
            .env_clear()
            .envs(AWS_VARIABLES)
            .env("AWS_ENDPOINT_URL", LAB.ministack_url())
            .env("HOME", self.directory.path())
            .env("PATH", binary(""))
            .env(
                "TF_CLI_CONFIG_FILE",
                programs.with_file_name("offline.tfrc"),
            )
            .env("KUBEFN_ZIP", &*REAL_ZIP)
            .env("KUBEFN_TOOLS_ZIP", &*TOOLS_ZIP);
        let output = output_of(&mut tofu, "");
        let printed = text(&[output.stdout, output.stderr].concat());
        assert_eq!(
            output.status.code(),
            Some(exit_code),
            "{arguments}: {printed}"
        );
        printed
    }

    fn get(&self, object: &str, path: &str) -> String {
        self.bench
            .real(&format!("get {object} -o jsonpath={{{path}}}"), "")
    }
}

#[test]
fn opentofu_plans_applies_heals_retries_and_destroys() {
    let workspace = Workspace::new();
    let bench = &workspace.bench;
    let apply = "apply -auto-approve";
    // The state must hold neither of these files, which is checked below.
    for file in ["k8s/.env", "charts/site/local.auto.tfvars"] {
        fs::write(workspace.directory.path().join(file), PASSWORD).unwrap();
    }
    workspace.edit(
        "main.tf",
        "application ",
        "exclude = [\"**/.env\"]\napplication ",
    );
    workspace.tofu("init", 0);
    assert_contains(&workspace.tofu(apply, 0), "configmap/round-1 created");
    let password = workspace.get("secret/database", ".data.password");
    assert_eq!(password, kubefn_formats::text::to_base64(PASSWORD));
    workspace.tofu("plan -detailed-exitcode", 0);

    // The plan shows drift as the docs say, and only the apply heals it.
    bench.real("scale deploy/site --replicas=5", "");
    let plan = workspace.tofu("plan -detailed-exitcode -out=saved", 2);
    let shown = blocks("docs/terraform.md").pop().unwrap().text;
    for line in workspace.localized(&shown).replace("to 2", "to 0").lines() {
        assert_contains(&plan, line.trim());
    }
    assert_contains(&plan, "0 to add, 1 to change, 0 to destroy");
    assert_eq!(workspace.get("deploy/site", ".spec.replicas"), "5");
    workspace.tofu(apply, 0);
    assert_eq!(workspace.get("deploy/site", ".spec.replicas"), "0");

    // The provider stores the input of an update that fails, and the next apply still runs it.
    bench.real("create cm broken", "");
    assert_contains(
        &workspace.tofu("apply -auto-approve -var=round=2", 1),
        "exit code 1",
    );
    bench.real("delete cm broken", "");
    workspace.edit("more.tf", r#"default = "1""#, r#"default = "2""#);

    // Neither a change of kubefn's own stack nor a replacement makes an object anew.
    let uid = workspace.get("secret/database", ".metadata.uid");
    workspace.edit(
        "main.tf",
        "reference_arns",
        "parameters = { MemorySize = 1024 }\nreference_arns",
    );
    let replace = "-replace=module.basics.module.resource.aws_lambda_invocation.this";
    let applied = workspace.tofu(&format!("{apply} {replace}"), 0);
    assert_contains(&applied, "create replacement and then destroy");
    assert_contains(&applied, "1 added");
    assert_eq!(bench.config_maps(), "round-1=1 round-2=1");
    assert_eq!(workspace.get("secret/database", ".metadata.uid"), uid);

    // A module that is added later reaches the functions, and a deferred bundle loses no file.
    let module = "{name: jobs, schedules: [{name: yearly, cron: '@yearly', run: {rhai: '1'}}]}";
    fs::create_dir(workspace.directory.path().join("jobs")).unwrap();
    fs::write(workspace.directory.path().join("jobs/kubefn.yaml"), module).unwrap();
    let arguments =
        "module_directory = \"jobs\"\ndepends_on = [terraform_data.earlier]\nreference_arns";
    workspace.edit("main.tf", "reference_arns", arguments);
    workspace.edit(
        "more.tf",
        "output",
        "resource \"terraform_data\" \"earlier\" {}\noutput",
    );
    workspace.tofu(apply, 0);
    workspace.tofu("plan -detailed-exitcode", 0);

    let state = fs::read_to_string(workspace.directory.path().join("terraform.tfstate")).unwrap();
    assert!(!state.contains(PASSWORD) && !state.contains(&password));
    let mut operator = Team::hollow(json!({}));
    operator.aim_at(&workspace.localized("kubefn-prod"));
    assert_contains(&operator.kubefn("schedules"), "yearly");
    assert_contains(&operator.refused("deploy"), "belongs to Terraform");
    assert_contains(&operator.refused("destroy --yes"), "belongs to Terraform");

    let plan = workspace.tofu(
        "plan -replace=module.kubefn.aws_cloudformation_stack.this",
        0,
    );
    assert_contains(&plan, "1 to add, 0 to change, 1 to destroy");

    // A module block that is renamed would lose its objects, so even a lenient plan fails.
    let renamed = "module \"renamed\" {\nplan_must_pass = false";
    workspace.edit("main.tf", "module \"site\" {", renamed);
    workspace.tofu("init", 0);
    assert_contains(&workspace.tofu("plan", 1), "moved");
    workspace.edit("main.tf", renamed, "module \"site\" {");
    workspace.tofu("init", 0);

    // A manifest that the server refuses stops a plan, but not a destroy.
    workspace.edit("k8s/database.yaml", "name: database", "name: Not_A_Name");
    assert_contains(&workspace.tofu("plan", 1), "The dry run failed");
    workspace.tofu("destroy -auto-approve", 0);
    assert_eq!(bench.real("get secret,deploy,svc -o name", ""), "");
    assert_eq!(bench.config_maps(), "");
}
