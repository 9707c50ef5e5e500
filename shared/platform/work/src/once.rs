//! Work that succeeds once for a key, however often it is asked for.
//!
//! Idempotency keys, triggers' messages and CloudFormation's requests all use it. Each key has one
//! document, which is open, running under a [`Lease`], or succeeded with a result.
//!
//! # Invariants
//!
//! - While the lease is live, nobody else starts the work. They wait for its result.
//! - A success is final. Whoever asks later gets the recorded result, and runs nothing.
//! - Work that is not over may leave a checkpoint, which the next claim gets. Only a success, or a
//!   cancellation, which counts as one, removes it.
//! - A key keeps the fingerprint of the work that first used it, and refuses any other work.
//!
//! # Writes, and what a crash leaves
//!
//! 1. [`Once::claim`] writes the lease. A crash before this leaves the key as it was.
//! 2. The caller does the work. A crash here leaves the key running. When the lease has ended, the
//!    next to ask does the work again, since nothing says that it succeeded.
//! 3. The [`Ticket`] records a success, or opens the key again after a failure. It sits out
//!    an outage of the store. If that outlasts the lease, the key is as after a crash in step 2.

use std::time::Duration;

use jiff::Timestamp;
use kubefn_api::outcome::is_default;
use kubefn_api::{ErrorType, Failure};
use kubefn_clock::{Clock, Deadline, later};
use kubefn_store::{Document, Held, Store};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::runs::Checkpoint;
use crate::{Lease, RECORD_RESERVE};

/// How often a caller that waits for another's result looks again.
const POLL: Duration = Duration::from_millis(250);

/// Some work that several invocations may be asked to do.
pub struct Once<'a> {
    /// Where the key's document is.
    pub store: &'a Store,
    /// Says whether a lease is live.
    pub clock: &'a Clock,
    /// Names the work. Each caller has a prefix of its own, so that keys cannot collide.
    pub key: String,
    /// Tells this work from other work that is given the same key.
    pub fingerprint: String,
    /// How long the work may take, and so how long to wait for another caller that is doing it.
    pub limit: Duration,
    /// When this invocation ends.
    pub deadline: Deadline,
}

/// What became of asking for the work.
pub enum Claim {
    /// It is ours to do. The ticket records how it ended.
    Ours(Box<Ticket>),
    /// It has succeeded before, with this result.
    Done(Value),
}

/// The right to do the work, and to record how it ended.
pub struct Ticket {
    /// Whether an earlier try was lost: its lease ended with no result.
    pub follows_loss: bool,
    /// Where an earlier leg or an earlier try has left the work.
    pub suspended: Option<Suspended>,
    store: Store,
    clock: Clock,
    held: Held<KeyState>,
    lease: Lease,
}

/// Work that is to go on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspended {
    #[serde(flatten)]
    pub checkpoint: Checkpoint,
    /// It must not go on before this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub due: Option<Timestamp>,
    /// The command's input, which a wake-up does not carry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Value,
}

impl Suspended {
    /// Work that goes on whenever it is asked for again.
    pub fn for_retry(checkpoint: Checkpoint) -> Self {
        Self {
            checkpoint,
            due: None,
            input: Value::Null,
        }
    }
}

/// Why the work was neither started nor found done.
#[derive(Debug, thiserror::Error)]
pub enum OnceError {
    /// The key belongs to work with another fingerprint.
    #[error("`idempotencyKey` was first used with another command")]
    Mismatch,
    /// Another invocation is still at it, and we can wait no longer.
    #[error("another run holds this key, until {until:.0} at the latest. Nothing was run")]
    Busy { until: Timestamp },
    /// The key's document could not be read or written.
    #[error(transparent)]
    Store(#[from] kubefn_store::Error),
}

impl From<OnceError> for Failure {
    fn from(error: OnceError) -> Self {
        match error {
            OnceError::Mismatch => Self::invalid(error),
            OnceError::Busy { .. } => ErrorType::Timeout.because(error),
            OnceError::Store(error) => error.into(),
        }
    }
}

/// A key's stored document.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct KeyState {
    /// The fingerprint of the work that first used the key, or empty if the key is unused.
    fingerprint: String,
    #[serde(flatten)]
    status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    suspended: Option<Suspended>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "camelCase")]
enum Status {
    #[default]
    Open,
    Running {
        lease: Lease,
    },
    Succeeded {
        result: Value,
    },
}

impl Document for KeyState {
    const FOLDER: &str = "once";
    const FORMAT: u32 = 2;

    /// Format 2 adds the checkpoint, without which the work would start all over again.
    fn oldest_format(&self) -> u32 {
        if self.suspended.is_some() { 2 } else { 1 }
    }
}

/// What a key's state means for a caller that asks for the work.
enum Availability {
    Free { follows_loss: bool },
    Busy { until: Timestamp },
    Succeeded(Value),
    Mismatch,
}

impl KeyState {
    fn availability(&self, fingerprint: &str, now: Timestamp) -> Availability {
        if !self.fingerprint.is_empty() && self.fingerprint != fingerprint {
            return Availability::Mismatch;
        }
        match &self.status {
            Status::Succeeded { result } => Availability::Succeeded(result.clone()),
            Status::Running { lease } if lease.is_live(now) => {
                Availability::Busy { until: lease.until }
            }
            Status::Running { .. } => Availability::Free { follows_loss: true },
            Status::Open => Availability::Free {
                follows_loss: false,
            },
        }
    }

    /// Takes the lease if the key is free. Returns its availability before the claim.
    fn claim(&mut self, fingerprint: &str, lease: &Lease, now: Timestamp) -> Availability {
        let availability = self.availability(fingerprint, now);
        if let Availability::Free { .. } = availability {
            self.fingerprint = fingerprint.into();
            self.status = Status::Running {
                lease: lease.clone(),
            };
        }
        availability
    }

    /// Replaces `Running` with `next`, but only if the document still holds our lease. Returns
    /// whether it did.
    fn release(&mut self, ours: &Lease, next: &Status, suspended: Option<&Suspended>) -> bool {
        let is_ours = matches!(&self.status, Status::Running { lease } if lease == ours);
        if is_ours {
            self.status = next.clone();
            self.suspended = suspended.cloned();
        }
        is_ours
    }

    /// Ends work that has a checkpoint, and gives that. A leg that is running finds its lease gone.
    fn cancel(&mut self) -> Option<Suspended> {
        let suspended = self.suspended.take()?;
        self.status = Status::Succeeded {
            result: Value::Null,
        };
        Some(suspended)
    }
}

impl Once<'_> {
    /// Claims the work, or waits for the result of whoever has.
    pub async fn claim(&self) -> Result<Claim, OnceError> {
        let mut give_up_at = later(self.clock.now(), self.limit);
        let deadline = self.deadline.keeping(RECORD_RESERVE, self.clock.now());
        if let Some(deadline) = deadline.time() {
            give_up_at = give_up_at.min(deadline);
        }
        loop {
            match self.try_claim().await {
                Err(OnceError::Busy { .. }) if later(self.clock.now(), POLL) < give_up_at => {
                    self.clock.sleep(POLL).await;
                }
                result => return result,
            }
        }
    }

    /// [`Self::claim`] for a key that is nearly always new. It writes without reading first, which
    /// saves a new key one request and costs a used key one more.
    pub async fn claim_new(&self) -> Result<Claim, OnceError> {
        match self.try_claim_from(Held::absent(&self.key)).await {
            Err(OnceError::Busy { .. }) => self.claim().await,
            result => result,
        }
    }

    /// Claims the work, without waiting for anyone.
    pub async fn try_claim(&self) -> Result<Claim, OnceError> {
        let held = self.store.read::<KeyState>(&self.key).await?;
        self.try_claim_from(held).await
    }

    async fn try_claim_from(&self, mut held: Held<KeyState>) -> Result<Claim, OnceError> {
        let now = self.clock.now();
        let lease = Lease::covering(self.limit, self.deadline, now);
        let claim = |state: &mut KeyState| state.claim(&self.fingerprint, &lease, now);
        match self.store.update_held(&mut held, claim).await? {
            Availability::Free { follows_loss } => {
                tracing::debug!(event = "lease", operation = "once", outcome = "acquired");
                Ok(Claim::Ours(Box::new(Ticket {
                    follows_loss,
                    suspended: held.data().suspended.clone(),
                    store: self.store.clone(),
                    clock: self.clock.clone(),
                    held,
                    lease,
                })))
            }
            Availability::Busy { until } => {
                tracing::debug!(event = "lease", operation = "once", outcome = "busy");
                Err(OnceError::Busy { until })
            }
            Availability::Succeeded(result) => Ok(Claim::Done(result)),
            Availability::Mismatch => Err(OnceError::Mismatch),
        }
    }

    /// Where the work was left, if it was. This writes nothing.
    pub async fn suspended(&self) -> Result<Option<Suspended>, OnceError> {
        let held = self.store.read::<KeyState>(&self.key).await?;
        Ok(held.into_data().suspended)
    }

    /// Ends the work with this key for good, if it has a checkpoint, and gives that.
    pub async fn cancel(
        store: &Store,
        key: &str,
    ) -> Result<Option<Suspended>, kubefn_store::Error> {
        store.update(key, KeyState::cancel).await
    }

    /// The result, if the work has succeeded. This writes nothing, and so suits a dry run.
    pub async fn recorded_result(&self) -> Result<Option<Value>, OnceError> {
        let held = self.store.read::<KeyState>(&self.key).await?;
        match held
            .data()
            .availability(&self.fingerprint, self.clock.now())
        {
            Availability::Succeeded(result) => Ok(Some(result)),
            Availability::Mismatch => Err(OnceError::Mismatch),
            Availability::Free { .. } | Availability::Busy { .. } => Ok(None),
        }
    }
}

impl Ticket {
    /// When the work must end, so that its result is recorded within the lease.
    pub fn work_deadline(&self) -> Deadline {
        self.lease.work_deadline(self.clock.now())
    }

    /// Records that the work has succeeded, with the result that later callers get.
    pub async fn record_success(self, result: Value) -> Result<(), kubefn_store::Error> {
        self.release(Status::Succeeded { result }, None).await?;
        Ok(())
    }

    /// Opens the key for another try, from the same checkpoint if it has one.
    pub async fn reopen(mut self) -> Result<(), kubefn_store::Error> {
        let suspended = self.suspended.take();
        self.release(Status::Open, suspended).await?;
        Ok(())
    }

    /// Opens the key for the rest of the work. Returns false if the work is no longer ours.
    pub async fn suspend(self, suspended: Suspended) -> Result<bool, kubefn_store::Error> {
        self.release(Status::Open, Some(suspended)).await
    }

    async fn release(
        mut self,
        next: Status,
        suspended: Option<Suspended>,
    ) -> Result<bool, kubefn_store::Error> {
        let release = |state: &mut KeyState| state.release(&self.lease, &next, suspended.as_ref());
        let patience = self.lease.patience(self.clock.now());
        let was_ours = self
            .store
            .update_patiently(&mut self.held, patience, release)
            .await?;
        tracing::debug!(event = "lease", operation = "once", outcome = "released");
        Ok(was_ours)
    }
}
