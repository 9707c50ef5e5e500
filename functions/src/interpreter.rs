//! `interpreter`: Karmada's ResourceInterpreterContext, or `{"health": object}`.

use kubefn_core::interpreter::{API_VERSION, Question};
use kubefn_core::object::Fields;
use kubefn_core::{Failure, json};
use kubefn_executor::Executor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::webhook::add_patch;

pub async fn review(executor: &Executor, request: Value) -> Value {
    let uid = request["uid"].clone();
    let failed = |message| json!({"successful": false, "status": {"code": 500, "message": message}});
    let mut response = answer(executor, request).await.unwrap_or_else(failed);
    response.set(&["uid"], uid);
    let mut context = json!({"apiVersion": API_VERSION, "kind": "ResourceInterpreterContext"});
    context.set(&["response"], response);
    context
}

async fn answer(executor: &Executor, mut request: Value) -> Result<Value, String> {
    let [group, version, kind] = ["group", "version", "kind"].map(|part| request["kind"][part].text().to_owned());
    // Moved past `typed`, which would build their trees anew.
    let [object, observed_object] =
        ["object", "observedObject"].map(|field| request.get_mut(field).map(Value::take).unwrap_or_default());
    let mut question = Question { object, observed_object, ..json::typed(request)? };
    if let Some(object) = question.object.as_object_mut().filter(|_| !kind.is_empty()) {
        object.entry("apiVersion").or_insert(format!("{group}/{version}").trim_start_matches('/').into());
        object.entry("kind").or_insert(kind.into());
    }
    let mut response = executor.interpret(&question).await?;
    if let Some(edited) = response.remove(&["object"]) {
        add_patch(&mut response, &question.object, &edited);
    }
    response.set(&["successful"], true);
    Ok(response)
}

pub async fn health(executor: &Executor, event: Value) -> Result<Value, Failure> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Event {
        health: Value,
    }

    let event: Event = json::typed(event).map_err(Failure::invalid)?;
    Ok(json!(executor.health(&event.health).await))
}
