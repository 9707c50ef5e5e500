//! `admission`: an AdmissionReview, to mutate or to validate.

use kubefn_admission::{Phase, Request};
use kubefn_core::object::Fields;
use kubefn_executor::Executor;
use serde_json::{Value, json};

use crate::webhook::add_patch;

pub async fn review(executor: &Executor, phase: Phase, request: Value) -> Value {
    let uid = request["uid"].clone();
    match respond(executor, phase, request).await {
        Ok(response) => envelope(uid, response),
        Err(why) => refusal(uid, why),
    }
}

/// For a request that cannot be read.
pub fn refusal(uid: Value, message: String) -> Value {
    envelope(uid, json!({"allowed": false, "status": {"code": 400, "message": message}}))
}

fn envelope(uid: Value, mut response: Value) -> Value {
    response.set(&["uid"], uid);
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    review.set(&["response"], response);
    review
}

async fn respond(executor: &Executor, phase: Phase, request: Value) -> Result<Value, String> {
    let mut request = Request::read(request)?;
    let verdict = executor.admission().review(phase, &mut request, executor).await;
    let mut response = verdict.response();
    if let Some(original) = verdict.original.filter(|_| verdict.denials.is_empty()) {
        add_patch(&mut response, &original, request.object());
    }
    Ok(response)
}
