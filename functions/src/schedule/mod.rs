//! `schedule`: the event is a tick, or a batch of wake-ups from the queue.

mod inline;
mod queue;
mod world;

use jiff::{SignedDuration, Timestamp};
use kubefn_core::Failure;
use kubefn_core::object::Fields;
use kubefn_executor::Executor;
use serde_json::Value;

pub use queue::wake;
pub use world::RealWorld;

use crate::Context;

const MAX_LEAD: SignedDuration = SignedDuration::from_mins(5);

pub(crate) async fn handle(executor: &Executor, event: &Value, context: &Context<'_>) -> Result<Value, Failure> {
    let world = RealWorld::new(executor, context)?;
    if let Some(records) = event["Records"].as_array() {
        return queue::work(&world, records).await;
    }
    let time = time_of(event, Timestamp::now())?;
    let scheduler = world.scheduler();
    let mut tick = scheduler.record_due(&executor.module().schedules, time).await?;
    for (schedule, error) in &tick.errors {
        world.note_error(schedule, error);
    }
    if executor.settings.queue.is_some() {
        let wake_ups = tick.wake_ups.iter().map(|it| (queue::message_for(it.schedule), it.delay)).collect();
        queue::send(executor, wake_ups).await?;
        scheduler.advance(&mut tick, false).await?;
    } else {
        scheduler.advance(&mut tick, true).await?;
        let over = inline::work(&world, &tick.wake_ups).await;
        scheduler.settle(&mut tick, |name| over.contains(name)).await?;
    }
    world.answer_unless_outage()
}

fn time_of(event: &Value, now: Timestamp) -> Result<Timestamp, Failure> {
    let wanted = r#"expected {"time": RFC 3339 time}, or an SQS batch"#;
    let time = event["time"].time().filter(|time| time.as_second() >= 0).ok_or(Failure::invalid(wanted))?;
    if time.duration_since(now) > MAX_LEAD {
        return Err(Failure::invalid(format!("`time` is {time}, over five minutes ahead of the clock ({now:.0})")));
    }
    Ok(time)
}
