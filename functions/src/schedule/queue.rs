//! Wake-ups in SQS. One names a schedule and carries no work, so neither their order nor their number matters.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future, stream};
use kubefn_aws::sqs::BATCH_SIZE;
use kubefn_core::object::Fields;
use kubefn_core::schedule::Schedule;
use kubefn_core::{ErrorType, Failure};
use kubefn_executor::Executor;
use kubefn_schedule::{Rest, World, between};
use serde_json::{Value, json};

use super::RealWorld;

const BATCHES_AT_ONCE: usize = 8;
/// A message that has met this many leases is waiting on a schedule that is alive, whose holder has its own.
const MAX_RETURNS: u32 = 3;

pub fn message_for(schedule: &Schedule) -> String {
    json!({"schedule": schedule.name}).to_string()
}

pub async fn wake(executor: &Executor, schedule: &Schedule, delay: Duration) -> Result<(), Failure> {
    send(executor, vec![(message_for(schedule), delay)]).await
}

pub async fn send(executor: &Executor, messages: Vec<(String, Duration)>) -> Result<(), Failure> {
    if messages.is_empty() {
        return Ok(());
    }
    let queue = executor.settings.queue.as_deref().ok_or(Failure::invalid("a wake-up needs KUBEFN_QUEUE"))?;
    let sent = async {
        let client = executor.aws.client(None, None).await?;
        let batches = stream::iter(messages.chunks(BATCH_SIZE)).map(|batch| client.send_messages(queue, batch));
        batches.buffer_unordered(BATCHES_AT_ONCE).try_collect::<()>().await
    };
    sent.await.map_err(|error| ErrorType::StoreUnavailable.because(format!("the queue is unavailable: {error}")))
}

pub async fn work(world: &RealWorld<'_>, records: &[Value]) -> Result<Value, Failure> {
    let failure = async |record: &Value| {
        (!is_settled(world, record).await).then(|| json!({"itemIdentifier": record["messageId"]}))
    };
    let failures = future::join_all(records.iter().map(failure)).await;
    let mut answer = world.answer();
    answer["batchItemFailures"] = failures.into_iter().flatten().collect();
    Ok(answer)
}

/// Whether the message may be deleted.
async fn is_settled(world: &RealWorld<'_>, record: &Value) -> bool {
    let executor = world.executor;
    let message: Value = serde_json::from_str(record["body"].text()).unwrap_or_default();
    let Some(name) = message["schedule"].as_str() else { return false };
    // The module may have dropped the schedule since.
    let Some(schedule) = executor.module().schedules.iter().find(|schedule| schedule.name == name) else { return true };
    match world.scheduler().work(schedule).await {
        Ok(Rest::Done) => true,
        Ok(Rest::Waiting { until }) => wake(executor, schedule, between(world.now(), until)).await.is_ok(),
        Ok(Rest::Leased { until }) => !put_back(executor, record, between(world.now(), until)).await,
        Err(error) => {
            world.note_error(name, &error);
            false
        }
    }
}

/// Has the message come again after this long. Gives whether it is to.
async fn put_back(executor: &Executor, record: &Value, after: Duration) -> bool {
    if record["attributes"]["ApproximateReceiveCount"].text().parse().is_ok_and(|count: u32| count > MAX_RETURNS) {
        return false;
    }
    // If this fails, the queue's own visibility timeout brings it back.
    if let (Some(queue), Ok(client)) = (&executor.settings.queue, executor.aws.client(None, None).await) {
        let _ = client.hide_message(queue, record["receiptHandle"].text(), after).await;
    }
    true
}
