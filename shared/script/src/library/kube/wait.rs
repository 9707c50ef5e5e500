use std::time::Duration;

use kubefn_cluster::ops::wait::{self as operation, Condition, Waited};
use kubefn_core::command::Span;

use crate::library::support::*;

pub const FUNCTION: Function = Function {
    name: "kube::wait",
    parameters: "kind, name, condition, options?",
    about: "Waits, and gives the object. The condition is that of `kubectl wait --for`. Options: `namespace`, `timeout` (30 s by default), after which it throws with the reason `Timeout`.",
    examples: &[(
        r#"kube::wait("ns", "default", "jsonpath={.status.phase}=Active", #{timeout: "5s"}).kind"#,
        r#""Namespace""#,
    )],
    body: Body::Granted(|grant, arguments| Box::pin(wait(grant, arguments))),
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    namespace: Option<String>,
    timeout: Option<Span>,
}

async fn wait(grant: &Grant<'_>, mut arguments: Arguments) -> Result<Reply, Thrown> {
    let (kind, name): (String, String) = (arguments.take(0, "kind")?, arguments.take(1, "name")?);
    let condition = Condition::parse(&arguments.take::<String>(2, "condition")?).map_err(Thrown::invalid)?;
    let options: Options = arguments.options(3)?;
    let at = grant.collection(&kind, options.namespace.as_deref()).await?.object(&name);
    let timeout = options.timeout.map_or(Duration::from_secs(30), |span| span.0);
    match operation::wait(&at, at.find().await?, &condition, Some(timeout)).await? {
        Waited::Met(object) => Ok(Reply::Value(object.unwrap_or_default())),
        Waited::Skipped => {
            grant.note(&operation::skipped_note(&at));
            Ok(Reply::Value(at.find().await?.unwrap_or_default()))
        }
    }
}
