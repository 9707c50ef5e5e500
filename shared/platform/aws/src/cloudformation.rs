//! CloudFormation: changing a stack, following the change, and answering for a custom resource.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::Service;
use crate::protocol::{Acknowledged, QueryApi, unexpected_reply, xml_list};
use crate::transport::PATIENT_RETRIES;
use crate::{Aws, Client, Error, Result};

const CLOUDFORMATION: QueryApi = QueryApi {
    service: Service {
        name: "cloudformation",
        host: "cloudformation",
        variable: "CLOUDFORMATION",
    },
    version: "2010-05-15",
};

/// A stack, as CloudFormation describes it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StackDescription {
    /// Its ARN, by which it is known even after it is deleted.
    pub stack_id: String,
    /// Such as `UPDATE_IN_PROGRESS`.
    pub stack_status: String,
    #[serde(default, deserialize_with = "xml_list")]
    parameters: Vec<Parameter>,
    #[serde(default, deserialize_with = "xml_list")]
    outputs: Vec<Output>,
    #[serde(default, deserialize_with = "xml_list")]
    tags: Vec<Tag>,
    creation_time: Timestamp,
    last_updated_time: Option<Timestamp>,
}

/// A step in the change of a stack or of one of its resources.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StackEvent {
    pub event_id: String,
    /// In RFC 3339, and in UTC.
    pub timestamp: String,
    pub logical_resource_id: String,
    pub resource_status: String,
    /// Empty for most steps that go well.
    #[serde(default)]
    pub resource_status_reason: String,
}

/// A request to create, update or delete a stack.
#[derive(Debug, Clone, Copy)]
pub struct StackRequest<'a> {
    /// The stack's name.
    pub name: &'a str,
    /// Unique to the request, so that CloudFormation tells a repeat from a new one.
    pub token: &'a str,
}

/// What a stack is made from. The template may create IAM roles.
#[derive(Debug, Clone, Copy)]
pub struct StackDefinition<'a> {
    /// The template's URL in S3.
    pub template_url: &'a str,
    pub parameters: &'a BTreeMap<String, String>,
    /// For the stack and its resources.
    pub tags: &'a BTreeMap<String, String>,
    /// The role as which CloudFormation works. Without one, an update keeps the one that it has.
    pub service_role: Option<&'a str>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    parameter_key: String,
    parameter_value: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Output {
    output_key: String,
    output_value: String,
}

/// The outermost element of a reply, which has its result in an element named after the call.
#[derive(Deserialize)]
struct Envelope<T> {
    #[serde(
        alias = "CreateStackResult",
        alias = "DescribeStackEventsResult",
        alias = "DescribeStacksResult",
        alias = "GetTemplateResult",
        alias = "ListExportsResult",
        alias = "ListImportsResult"
    )]
    result: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CreateStackResult {
    stack_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeStacksResult {
    #[serde(deserialize_with = "xml_list")]
    stacks: Vec<StackDescription>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeStackEventsResult {
    #[serde(deserialize_with = "xml_list")]
    stack_events: Vec<StackEvent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListExportsResult {
    #[serde(default, deserialize_with = "xml_list")]
    exports: Vec<Export>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Export {
    name: String,
    exporting_stack_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListImportsResult {
    #[serde(deserialize_with = "xml_list")]
    imports: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetTemplateResult {
    template_body: String,
}

impl StackDescription {
    /// When it was last created or updated.
    pub fn changed(&self) -> Timestamp {
        self.last_updated_time.unwrap_or(self.creation_time)
    }

    /// Its tags' values, by key.
    pub fn tags(&self) -> BTreeMap<String, String> {
        self.tags
            .iter()
            .map(|tag| (tag.key.clone(), tag.value.clone()))
            .collect()
    }

    /// Its parameters' values, by name.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        self.parameters
            .iter()
            .map(|pair| (pair.parameter_key.clone(), pair.parameter_value.clone()))
            .collect()
    }

    /// Its outputs' values, by name.
    pub fn outputs(&self) -> BTreeMap<String, String> {
        self.outputs
            .iter()
            .map(|pair| (pair.output_key.clone(), pair.output_value.clone()))
            .collect()
    }
}

impl Client<'_> {
    /// Describes the stack of this name, if there is one.
    pub async fn find_stack(&self, name: &str) -> Result<Option<StackDescription>> {
        match self.describe_stack(name).await {
            Ok(stack) => Ok(Some(stack)),
            Err(error) if error.says("does not exist") => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Describes a stack that must exist. By its id, a deleted one is found too.
    pub async fn describe_stack(&self, name_or_id: &str) -> Result<StackDescription> {
        let operation = "cloudformation:DescribeStacks";
        let input = [("StackName", name_or_id)];
        let reply: Envelope<DescribeStacksResult> =
            self.call_query(&CLOUDFORMATION, operation, &input).await?;
        let first = reply.result.stacks.into_iter().next();
        first.ok_or_else(|| unexpected_reply(operation))
    }

    /// The newest page of a stack's events, with the newest event first.
    pub async fn stack_events(&self, name_or_id: &str) -> Result<Vec<StackEvent>> {
        let operation = "cloudformation:DescribeStackEvents";
        let input = [("StackName", name_or_id)];
        let reply: Envelope<DescribeStackEventsResult> =
            self.call_query(&CLOUDFORMATION, operation, &input).await?;
        Ok(reply.result.stack_events)
    }

    /// The stack's template, as YAML or JSON.
    pub async fn stack_template(&self, name_or_id: &str) -> Result<String> {
        let operation = "cloudformation:GetTemplate";
        let input = [("StackName", name_or_id)];
        let reply: Envelope<GetTemplateResult> =
            self.call_query(&CLOUDFORMATION, operation, &input).await?;
        Ok(reply.result.template_body)
    }

    /// The id of the stack that has this export, if one has.
    pub async fn stack_exporting(&self, export: &str) -> Result<Option<String>> {
        let operation = "cloudformation:ListExports";
        let mut page_token: Option<String> = None;
        loop {
            let input = Vec::from_iter(page_token.as_deref().map(|token| ("NextToken", token)));
            let reply: Envelope<ListExportsResult> =
                self.call_query(&CLOUDFORMATION, operation, &input).await?;
            let page = reply.result;
            if let Some(found) = page
                .exports
                .into_iter()
                .find(|listed| listed.name == export)
            {
                return Ok(Some(found.exporting_stack_id));
            }
            match page.next_token {
                Some(token) if !token.is_empty() => page_token = Some(token),
                _ => return Ok(None),
            }
        }
    }

    /// The names of the stacks that import an export. If there are none, the call fails.
    pub async fn stacks_importing(&self, export: &str) -> Result<Vec<String>> {
        let operation = "cloudformation:ListImports";
        let input = [("ExportName", export)];
        let reply: Envelope<ListImportsResult> =
            self.call_query(&CLOUDFORMATION, operation, &input).await?;
        Ok(reply.result.imports)
    }

    /// Starts to create a stack, and gives its id.
    pub async fn create_stack(
        &self,
        request: StackRequest<'_>,
        definition: StackDefinition<'_>,
    ) -> Result<String> {
        let reply: Envelope<CreateStackResult> = self
            .change_stack("cloudformation:CreateStack", request, &definition.fields())
            .await?;
        Ok(reply.result.stack_id)
    }

    /// Starts to update a stack. Returns false if it is already as the definition says.
    pub async fn update_stack(
        &self,
        request: StackRequest<'_>,
        definition: StackDefinition<'_>,
    ) -> Result<bool> {
        let operation = "cloudformation:UpdateStack";
        let mut fields = definition.fields();
        // Without this empty list, the stack would keep its tags.
        if definition.tags.is_empty() {
            fields.push(("Tags".into(), ""));
        }
        match self.change_stack(operation, request, &fields).await {
            Ok(Acknowledged {}) => Ok(true),
            Err(error) if error.says("No updates are to be performed") => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Starts to delete a stack.
    pub async fn delete_stack(&self, request: StackRequest<'_>) -> Result<()> {
        let operation = "cloudformation:DeleteStack";
        let Acknowledged {} = self.change_stack(operation, request, &[]).await?;
        Ok(())
    }

    async fn change_stack<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        request: StackRequest<'_>,
        fields: &[(String, &str)],
    ) -> Result<T> {
        let mut input: Vec<_> = fields
            .iter()
            .map(|(name, value)| (name.as_str(), *value))
            .collect();
        input.push(("StackName", request.name));
        input.push(("ClientRequestToken", request.token));
        self.call_query(&CLOUDFORMATION, operation, &input).await
    }
}

impl<'a> StackDefinition<'a> {
    /// As the fields of a form.
    fn fields(self) -> Vec<(String, &'a str)> {
        let mut fields = vec![
            ("TemplateURL".into(), self.template_url),
            ("Capabilities.member.1".into(), "CAPABILITY_IAM"),
        ];
        for (number, (name, value)) in (1..).zip(self.parameters) {
            fields.push((format!("Parameters.member.{number}.ParameterKey"), name));
            fields.push((format!("Parameters.member.{number}.ParameterValue"), value));
        }
        for (number, (key, value)) in (1..).zip(self.tags) {
            fields.push((format!("Tags.member.{number}.Key"), key));
            fields.push((format!("Tags.member.{number}.Value"), value));
        }
        if let Some(role) = self.service_role {
            fields.push(("RoleARN".into(), role));
        }
        fields
    }
}

impl Aws {
    /// Sends a custom resource's answer to its presigned URL. No error quotes the URL.
    pub async fn answer_cloudformation(&self, url: &str, body: String) -> Result<()> {
        let operation = "the answer to CloudFormation";
        // The URL's signature is over an empty content type.
        let request = http::Request::put(url)
            .header("content-type", "")
            .header("content-length", body.len())
            .body(body.into())
            .map_err(|_| Error::invalid_request(operation, "its URL is not valid"))?;
        // Without the answer, the stack would wait for an hour.
        self.send_with_retries(operation, request, PATIENT_RETRIES)
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stub;

    #[tokio::test]
    async fn parameters_are_read_as_they_were_given() {
        let aws = stub::answering(
            r#"<?xml version="1.0"?>
            <DescribeStacksResponse xmlns="http://cloudformation.amazonaws.com/doc/2010-05-15/">
              <DescribeStacksResult><Stacks><member>
                <Parameters>
                  <member><ParameterKey>Empty</ParameterKey><ParameterValue/></member>
                  <member>
                    <ParameterKey>Text</ParameterKey>
                    <ParameterValue> a &amp; b </ParameterValue>
                  </member>
                </Parameters>
                <CreationTime>2026-01-01T00:00:00Z</CreationTime>
                <StackId>id</StackId><Tags/><StackStatus>CREATE_COMPLETE</StackStatus>
              </member></Stacks></DescribeStacksResult>
              <ResponseMetadata><RequestId>1</RequestId></ResponseMetadata>
            </DescribeStacksResponse>"#,
        );
        let client = aws.client(None, None).await.unwrap();

        let stack = client.describe_stack("name").await.unwrap();

        assert_eq!(stack.parameters()["Empty"], "");
        assert_eq!(stack.parameters()["Text"], " a & b ");
        assert!(stack.outputs().is_empty());
    }

    #[tokio::test]
    async fn a_web_page_acknowledges_nothing() {
        let aws = stub::answering("<html><body>Please log in</body></html>");
        let client = aws.client(None, None).await.unwrap();
        let request = StackRequest {
            name: "name",
            token: "token",
        };
        let error = client.delete_stack(request).await.unwrap_err();
        assert!(matches!(error, Error::InvalidReply { .. }), "{error}");
    }
}
