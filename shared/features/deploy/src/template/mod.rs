//! `template.yaml`, with what one deployment adds to it and leaves out.

mod evaluate;
mod pattern;
mod policies;
mod rules;

pub use evaluate::{Resource, Resources};
use kubefn_formats::{json, text, yaml};
use kubefn_k8s::object::Fields;
use kubefn_module::spec::ModuleSpec;
pub use rules::rules_for;
use serde_json::{Value, json};

use crate::parameters::value_of;
use crate::target::MAX_STACK_NAME;
use crate::{DeployError, Parameters, Result, Webhook};

const TEMPLATE: &str = include_str!("../../../../../template.yaml");
/// The statements of the events function's policy, to which each command queue adds one.
const EVENTS_STATEMENTS: &str =
    "/Resources/EventsRole/Properties/Policies/0/PolicyDocument/Statement";
/// How many hexadecimal digits of a hash end the logical id of an added resource.
const ID_HASH_LENGTH: usize = 12;

/// A CloudFormation template.
pub struct Template(Value);

impl Template {
    /// Reads a template, as YAML or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        yaml::parse(text)
            .map(Self)
            .map_err(DeployError::BadTemplate)
    }

    /// The template with the rules for the module's triggers on EventBridge, and a mapping for each
    /// of its command queues.
    pub fn for_module(module: &ModuleSpec) -> Result<Self> {
        let mut template = Self::parse(TEMPLATE)?;
        for rule in rules_for(module)? {
            let properties = json!({
                "Description": rule.triggers.first(),
                // As an object, a field named `Ref` would be a function, and numbers could change.
                "EventPattern": rule.pattern.to_string(),
                "Targets": [{"Id": "events", "Arn": {"Fn::GetAtt": ["EventQueue", "Arn"]}}],
            });
            // When triggers cease to share a rule, theirs are then made before that one goes.
            let id = logical_id("Trigger", &rule.triggers.join(" "));
            template.add_for_events(&id, "AWS::Events::Rule", properties);
        }
        for arn in &module.command_queues {
            template.add_command_queue(arn)?;
        }
        Ok(template)
    }

    /// Each parameter's default.
    pub fn defaults(&self) -> Parameters {
        self.0["Parameters"]
            .entries()
            .map(|(name, parameter)| (name.clone(), json::go_display(&parameter["Default"])))
            .collect()
    }

    /// Checks that the template has each of these parameters, and takes its value.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let declared = &self.0["Parameters"];
        for (name, value) in parameters {
            let Some(parameter) = declared.get(name) else {
                let known: Vec<&String> = declared.entries().map(|(name, _)| name).collect();
                return Err(DeployError::UnknownParameter {
                    name: name.clone(),
                    suggestion: text::suggestion(name, &known),
                });
            };
            let allowed = parameter["AllowedValues"].list();
            let allowed: Vec<String> = allowed.iter().map(json::go_display).collect();
            if !allowed.is_empty() && !allowed.contains(value) {
                let name = name.clone();
                return Err(DeployError::ValueNotAllowed { name, allowed });
            }
        }
        Ok(())
    }

    /// Points every function at the uploaded zip.
    pub fn set_code(&mut self, bucket: Value, key: Value) {
        for resource in self.0.map_at(&["Resources"]).values_mut() {
            if let Some(code) = resource.pointer_mut("/Properties/Code") {
                *code = json!({"S3Bucket": bucket, "S3Key": key});
            }
        }
    }

    /// Gives these parameters other defaults.
    pub fn set_defaults(&mut self, defaults: &Parameters) {
        for (name, value) in defaults {
            self.0.set(&["Parameters", name, "Default"], value.as_str());
        }
    }

    /// Adds the parameters `CodeBucket` and `CodeKey`, and `Name` in place of the stack's own name.
    /// A nested stack's is made up by CloudFormation, and too long for a function's.
    pub fn take_name_and_code_as_parameters(&mut self) {
        self.set_code(json!({"Ref": "CodeBucket"}), json!({"Ref": "CodeKey"}));
        for name in ["CodeBucket", "CodeKey"] {
            self.0.set(&["Parameters", name], json!({"Type": "String"}));
        }
        for text in json::strings_mut(&mut self.0) {
            *text = text.replace("${AWS::StackName}", "${Name}");
        }
        let pattern = format!("[A-Za-z0-9-]{{1,{MAX_STACK_NAME}}}");
        let name = json!({"Type": "String", "AllowedPattern": pattern});
        self.0.set(&["Parameters", "Name"], name);
    }

    /// Adds the optional parameters `CodeVersion`, `ModuleVersion` and `ToolsVersion`, for zips that
    /// keep their keys in a bucket with versions.
    pub fn take_versions_as_parameters(&mut self) {
        for zip in ["Code", "Module", "Tools"] {
            let parameter = format!("{zip}Version");
            let condition = format!("Has{parameter}");
            let is_empty = json!({"Fn::Equals": [{"Ref": parameter}, ""]});
            self.0.set(
                &["Parameters", &parameter],
                json!({"Type": "String", "Default": ""}),
            );
            self.0
                .set(&["Conditions", &condition], json!({"Fn::Not": [is_empty]}));

            let key = json!({"Ref": format!("{zip}Key")});
            let version =
                json!({"Fn::If": [condition, {"Ref": parameter}, {"Ref": "AWS::NoValue"}]});
            for resource in self.0.map_at(&["Resources"]).values_mut() {
                for location in resource.map_at(&["Properties"]).values_mut() {
                    if location["S3Key"] == key {
                        location["S3ObjectVersion"] = version.clone();
                    }
                }
            }
        }
    }

    /// Has the stack remember a text, as one of its outputs.
    pub fn add_output(&mut self, name: &str, value: &str) {
        self.0.set(&["Outputs", name, "Value"], value);
    }

    /// Leaves out each webhook that is off. Some regions lack `AWS::Lambda::Url`, and may refuse a
    /// template that so much as names it.
    pub fn drop_unused_webhooks(&mut self, parameters: &Parameters) {
        for webhook in [Webhook::Admission, Webhook::Interpreter] {
            let name = webhook.parameter();
            if value_of(parameters, name) == Some("on") {
                continue;
            }
            let condition = format!("Has{name}");
            for section in ["Resources", "Outputs"] {
                let items = self.0.map_at(&[section]);
                items.retain(|_, item| item["Condition"] != condition);
            }
            // So that switching it on in the console is refused, and does not do nothing.
            self.0
                .set(&["Parameters", name, "AllowedValues"], json!(["off"]));
        }
    }

    /// The template as it is sent.
    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// Has the events function read a queue, in the same way as it reads its own.
    fn add_command_queue(&mut self, arn: &str) -> Result<()> {
        let Some(Value::Array(statements)) = self.0.pointer_mut(EVENTS_STATEMENTS) else {
            return Err(DeployError::NoEventsRole);
        };
        statements.push(json!({
            "Effect": "Allow",
            "Action": ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"],
            "Resource": arn,
        }));
        let mut mapping = self.0["Resources"]["Messages"]["Properties"].clone();
        mapping["EventSourceArn"] = arn.into();
        let id = logical_id("Commands", arn);
        self.add_for_events(&id, "AWS::Lambda::EventSourceMapping", mapping);
        Ok(())
    }

    /// Adds a resource that exists while the events function does.
    fn add_for_events(&mut self, id: &str, resource_type: &str, properties: Value) {
        let resource = json!({
            "Type": resource_type,
            "Condition": "HasEvents",
            "Properties": properties,
        });
        self.0.set(&["Resources", id], resource);
    }
}

/// A logical id may have only letters and digits, so the name is hashed.
fn logical_id(prefix: &str, name: &str) -> String {
    format!("{prefix}{}", &text::sha256(name)[..ID_HASH_LENGTH])
}
