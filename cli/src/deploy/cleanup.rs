//! What a stack has left in clusters that would wait for it for ever. Its own functions remove that.

use kubefn_aws::Client;
use kubefn_core::object::Fields;
use serde_json::json;

use super::remote::invoke;
use super::{Parameters, Result};
use crate::print;

pub async fn before_destroy(client: &Client<'_>, stack: &str, outputs: &Parameters) -> Result<()> {
    if outputs.contains_key("ScheduleRoleArn") {
        let answer = invoke(client, stack, "schedule", &json!({"release": "finalizers"})).await?;
        print(format!("Finalizers released: {}", answer["released"].int()));
    }
    Ok(())
}
