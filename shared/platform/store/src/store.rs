//! Reading a document, and updating it atomically by a conditional write.
//!
//! An update reads the document, changes a copy, and writes that on condition that the stored bytes
//! are still those that it read. The loser of a race applies its change again, to the winner's data.
//!
//! # Invariants
//!
//! - No update is lost: each write replaces exactly the revision from which it was made.
//! - No update is applied twice, even if the reply to its write is lost. Each write adds a random
//!   id to the document's list of recent writers, where its writer can look it up.
//! - A document that is damaged, or of a newer format, is never overwritten.
//! - Nothing is written that could not be read back.
//!
//! # Writes, and what a crash leaves
//!
//! An update has one write, so a crash leaves the old document or the new. No update spans two
//! documents: a protocol that needs two orders its writes itself.
//!
//! After a conflict or a lost reply, the writer reads the document again:
//!
//! 1. If the tag (S3's ETag) is unchanged, nothing has landed yet. It sends the same bytes with the
//!    same condition. If the earlier request is still in flight, only one of the two can succeed.
//! 2. If the tag has changed, the list of writers says who wrote the contested revision. Either the
//!    write did land, or the race is lost.
//! 3. If the list no longer reaches back that far, and a reply was lost, the update fails with
//!    [`Outage::OutcomeUnknown`].
//!
//! So an error does not prove that nothing was written. Callers treat one as they would a crash.
//!
//! An update gives up on an outage after some two seconds. One that records work which is done must
//! not, or the work would be lost or repeated, so it uses [`Store::update_patiently`].

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kubefn_aws::Aws;
use kubefn_clock::{Backoff, Retries};
use kubefn_formats::text;

use crate::directory::Directory;
use crate::document::{Authorship, Envelope};
use crate::s3::S3;
use crate::{Backend, Document, Error, OpenError, Outage, Result, Tag, Written, unique_id};

/// For one read or one write that meets a transient error.
const REQUEST_RETRIES: Retries = Retries {
    attempts: 6,
    backoff: Backoff::REQUEST,
};
/// For a patient update, which only its time limit ends.
const PATIENT_RETRIES: Retries = Retries {
    attempts: u32::MAX,
    backoff: Backoff::REQUEST,
};
/// Each lost race means that another writer made progress, so these run out only in a huge crowd.
const RACE_RETRIES: Retries = Retries {
    attempts: 200,
    backoff: Backoff {
        first: Duration::from_millis(50),
        longest: Duration::from_millis(200),
    },
};
/// How much of a key is in its path, for a person who lists the store.
const HINT_CHARACTERS: usize = 40;
/// How many hex digits of the key's hash are in its path.
const HASH_DIGITS: usize = 32;

/// The documents in one bucket or directory. Clones share the backend.
#[derive(Clone)]
pub struct Store {
    backend: Rc<dyn Backend>,
    /// Set during a patient update.
    patience: Option<Rc<Patience>>,
}

/// What a patient update has put up with.
#[derive(Default)]
struct Patience {
    last_outage: RefCell<Option<Outage>>,
}

/// A document as this process last read or wrote it.
pub struct Held<T> {
    envelope: Envelope<T>,
    /// `None` if it was never written.
    tag: Option<Tag>,
}

/// How a write of one revision ended.
#[derive(PartialEq)]
enum Race {
    Won,
    Lost,
}

impl<T: Document> Held<T> {
    /// A document that was never written. If that is only a guess, and wrong, an update loses its
    /// first race and goes on with the real document.
    pub fn absent(key: &str) -> Self {
        Self {
            envelope: Envelope::empty(key),
            tag: None,
        }
    }

    /// The document's content.
    pub fn data(&self) -> &T {
        &self.envelope.data
    }

    /// The content, for a reader who will not write.
    pub fn into_data(self) -> T {
        self.envelope.data
    }
}

impl Store {
    /// The store at `s3://bucket/prefix`, or in a directory. Nothing is read yet.
    pub fn open(location: &str, aws: &Rc<Aws>) -> Result<Self, OpenError> {
        let Some((scheme, rest)) = location.split_once("://") else {
            let root = location.into();
            return Ok(Self::new(Rc::new(Directory { root })));
        };
        let has_bucket = !rest.is_empty() && !rest.starts_with('/');
        if scheme != "s3" || !has_bucket {
            return Err(OpenError {
                location: location.into(),
            });
        }
        Ok(Self::new(Rc::new(S3::new(aws.clone(), rest))))
    }

    /// A store on any backend, such as one that injects faults.
    pub fn new(backend: Rc<dyn Backend>) -> Self {
        Self {
            backend,
            patience: None,
        }
    }

    /// The backend that holds the documents.
    pub fn backend(&self) -> &Rc<dyn Backend> {
        &self.backend
    }

    /// A key's path. It is safe on S3 and on any file system, whatever the key.
    pub fn path<T: Document>(key: &str) -> String {
        let hint: String = key
            .chars()
            .take(HINT_CHARACTERS)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let hash = text::sha256(key);
        format!("{}/{hint}-{}.json", T::FOLDER, &hash[..HASH_DIGITS])
    }

    /// The document under this key, or the default if there is none.
    pub async fn read<T: Document>(&self, key: &str) -> Result<Held<T>> {
        let path = Self::path::<T>(key);
        let mut failures = 0;
        let stored = loop {
            match self.backend.get(&path).await {
                Ok(stored) => break stored,
                Err(outage) => {
                    failures += 1;
                    self.pause_after(outage, "store read", failures).await?;
                }
            }
        };
        let Some(stored) = stored else {
            return Ok(Held::absent(key));
        };
        match Envelope::decode(&stored.bytes) {
            Ok(envelope) => Ok(Held {
                envelope,
                tag: Some(stored.tag),
            }),
            Err(source) => Err(Error::Unreadable { path, source }),
        }
    }

    /// Changes a document atomically, and returns what `change` returned.
    ///
    /// `change` is called again after each lost race, and only its last call counts, so it must
    /// have no other effect. If it changes nothing, nothing is written.
    pub async fn update<T: Document, R>(
        &self,
        key: &str,
        change: impl FnMut(&mut T) -> R,
    ) -> Result<R> {
        let mut held = self.read(key).await?;
        self.update_held(&mut held, change).await
    }

    /// [`Self::update`] without its first read, for a caller who has the document already.
    pub async fn update_held<T: Document, R>(
        &self,
        held: &mut Held<T>,
        mut change: impl FnMut(&mut T) -> R,
    ) -> Result<R> {
        for earlier_losses in 0..RACE_RETRIES.attempts {
            let mut data = held.data().clone();
            let result = change(&mut data);
            if data == *held.data() {
                return Ok(result);
            }
            if self.write(held, data).await? == Race::Won {
                return Ok(result);
            }
            // One loss may only mean that `held` was old. More mean that others are writing.
            if earlier_losses > 0 {
                RACE_RETRIES.pause("store update", earlier_losses).await;
                *held = self.read(&held.envelope.key).await?;
            }
        }
        let path = Self::path::<T>(&held.envelope.key);
        Err(Outage::TooManyWriters { path }.into())
    }

    /// [`Self::update_held`], which sits out an outage for up to this long.
    pub async fn update_patiently<T: Document, R>(
        &self,
        held: &mut Held<T>,
        limit: Duration,
        change: impl FnMut(&mut T) -> R,
    ) -> Result<R> {
        let patience = Rc::new(Patience::default());
        let patient = Self {
            backend: self.backend.clone(),
            patience: Some(patience.clone()),
        };
        let updated = tokio::time::timeout(limit, patient.update_held(held, change)).await;
        updated.unwrap_or_else(|_elapsed| {
            let path = Self::path::<T>(&held.envelope.key);
            let outage = patience.last_outage.take();
            Err(outage.unwrap_or(Outage::OutcomeUnknown { path }).into())
        })
    }

    /// Waits before the next attempt at a request, or fails if there is to be none.
    async fn pause_after(
        &self,
        outage: Outage,
        operation: &'static str,
        failures: u32,
    ) -> Result<()> {
        let mut retries = REQUEST_RETRIES;
        if let Some(patience) = &self.patience {
            patience.last_outage.replace(Some(outage.clone()));
            retries = PATIENT_RETRIES;
        }
        if outage.is_transient() && retries.pause(operation, failures).await {
            return Ok(());
        }
        Err(outage.into())
    }

    /// Writes the revision after `held`. Whoever wins, `held` is current afterwards.
    async fn write<T: Document>(&self, held: &mut Held<T>, data: T) -> Result<Race> {
        let writer = unique_id();
        let next = held.envelope.successor(data, &writer);
        let path = Self::path::<T>(&next.key);
        let bytes = encode(&next, &path)?;

        let mut lost_a_reply = false;
        let mut failures = 0;
        loop {
            let outage = match self.backend.put(&path, &bytes, held.tag.as_ref()).await {
                Ok(Written::Yes(tag)) => {
                    held.envelope = next;
                    held.tag = Some(tag);
                    return Ok(Race::Won);
                }
                Ok(Written::Conflict) => Outage::Conflicts { path: path.clone() },
                Err(outage) if outage.is_transient() => {
                    lost_a_reply = true;
                    outage
                }
                Err(outage) => return Err(outage.into()),
            };

            let current = self.read::<T>(&next.key).await?;
            if current.tag != held.tag {
                *held = current;
                return match held.envelope.authorship(next.revision) {
                    Authorship::Writer(winner) if winner == writer => Ok(Race::Won),
                    Authorship::Forgotten if lost_a_reply => {
                        Err(Outage::OutcomeUnknown { path }.into())
                    }
                    _ => Ok(Race::Lost),
                };
            }

            failures += 1;
            self.pause_after(outage, "store write", failures).await?;
        }
    }
}

/// The bytes to store. They are read back first, since an unreadable document is never replaced.
fn encode<T: Document>(envelope: &Envelope<T>, path: &str) -> Result<Vec<u8>, Outage> {
    let bytes = serde_json::to_vec(envelope).map_err(|error| Outage::NotJson(Arc::new(error)))?;
    match Envelope::<T>::decode(&bytes) {
        Ok(_) => Ok(bytes),
        Err(source) => Err(Outage::Unstorable {
            path: path.into(),
            source,
        }),
    }
}
