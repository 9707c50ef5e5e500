//! The inventory: the record, in the cluster, of what an application has applied.
//!
//! A prune deletes only what is recorded here. The entries are kept in parts of up to 900, each a
//! ConfigMap in the inventory's namespace: `kubefn-sync-NAME`, then `kubefn-sync-NAME.1`, and so
//! on. [`format`] has their content.
//!
//! # Invariants
//!
//! - An object is recorded before it is written, and stays recorded until it is deleted, released,
//!   or seen to be gone or another's. The inventory may therefore name too much, never too little.
//! - An entry is no licence to delete. The object must also have the application's marks, and the
//!   entry's UID if it has one. An entry has no UID while the run could give its object a new one.
//! - An entry never moves from one part to another, so the parts need not be written together.
//! - Parts are created from the first and deleted from the last, so a reader meets no gap.
//! - Only the holder of the application's lease writes. Each write also names the version that was
//!   read, so it fails if another has written that part since.
//!
//! # Writes, and what a crash leaves
//!
//! 1. The inventory is widened by an entry for each object that is about to be applied. A crash
//!    during or after this leaves entries without objects. The next sync applies those that its
//!    manifests hold, and its prune drops the others.
//! 2. The objects are applied. A crash here leaves objects that have their marks, and whose entries
//!    lack their UIDs or have the old digest of their fields. The next sync applies those again, or
//!    prunes them by their marks.
//! 3. Only if a failure is to be rolled back: the entries that are about to be pruned lose their
//!    UIDs, since a rollback would bring their objects back with others. A crash leaves them to be
//!    pruned by their marks.
//! 4. The stale objects are deleted or released. A crash here leaves entries whose objects are gone
//!    or have no marks, which the next prune drops.
//! 5. The inventory is saved with the new UIDs and digests, and without the pruned entries. This is
//!    tried after a failure in steps 2 to 4 too, but not after a timeout or the loss of the lease.
//!    If it does not happen, the inventory is as after a crash in step 4.
//!
//! A rollback does not cover the inventory. It leaves entries for the objects that it deletes, as a
//! crash after step 1 does.

mod format;

use std::collections::HashMap;

use format::Entries;
pub use format::{Entry, FormatError, decode};
use kubefn_api::sync::SyncSpec;
use kubefn_cluster::ops::delete::{DeleteOptions, delete};
use kubefn_cluster::{Cluster, Collection, ObjectRef, WriteOptions, optional};
use kubefn_k8s::object::Fields;
use kubefn_work::cluster_lease::Subject;
use serde_json::{Value, json};

use crate::error::{Result, SyncError};
use crate::key::Key;
use crate::marks;

/// The label of every part of every inventory.
pub const LABEL: &str = "kubefn.dev/inventory";
/// The longest possible entry is about 1 KB, and a ConfigMap holds 1 MiB.
const ENTRIES_IN_PART: usize = 900;

/// An application's inventory. Changes stay in memory until [`Inventory::save`].
pub struct Inventory {
    application: String,
    /// Where the parts are stored, or `None` if changes are to stay in memory.
    config_maps: Option<Collection>,
    parts: Vec<Part>,
    /// The index of each entry's part, so that finding an entry need not search them all.
    part_of: HashMap<Key, usize>,
}

/// The entries of one ConfigMap.
#[derive(Default)]
struct Part {
    entries: Entries,
    /// `None` until the ConfigMap exists.
    stored: Option<StoredVersion>,
    has_unsaved_changes: bool,
}

/// Which ConfigMap was last read or written, and in which version.
struct StoredVersion {
    uid: String,
    version: String,
}

/// The name of the application's first ConfigMap, and of its Lease.
pub fn name(application: &str) -> String {
    format!("kubefn-sync-{}", marks::label_value(application))
}

fn part_name(application: &str, index: usize) -> String {
    match index {
        0 => name(application),
        _ => format!("{}.{index}", name(application)),
    }
}

/// The Lease that keeps two syncs of the application apart. It is beside the inventory, and has its name.
pub fn lease(spec: &SyncSpec) -> Subject {
    Subject {
        namespace: spec.inventory_namespace().into(),
        name: name(&spec.application),
        operation: "sync",
        rival: format!("another sync of {}", spec.application),
        has_witness: true,
    }
}

impl Inventory {
    /// Reads the parts, up to the first that is missing. A new application has none.
    pub async fn read(unguarded: &Cluster, namespace: &str, application: &str) -> Result<Self> {
        let config_maps = unguarded
            .collection_of("v1", "ConfigMap", Some(namespace))
            .await?;
        let mut parts = Vec::new();
        let mut part_of = HashMap::new();
        loop {
            let name = part_name(application, parts.len());
            let found = config_maps.object(&name).find().await;
            let found = found.map_err(|error| error.during("reading the inventory"))?;
            let Some(config_map) = found else {
                break;
            };
            let entries = format::decode(application, &config_map["data"]);
            let entries = entries.map_err(|source| SyncError::UnreadableInventory {
                namespace: namespace.into(),
                name,
                source,
            })?;
            for key in entries.keys() {
                part_of.entry(key.clone()).or_insert(parts.len());
            }
            parts.push(Part {
                entries,
                stored: Some(StoredVersion::of(&config_map)),
                has_unsaved_changes: false,
            });
        }
        Ok(Self {
            application: application.into(),
            config_maps: Some(config_maps),
            parts,
            part_of,
        })
    }

    /// Whether the first part still has the version that was read, or is still missing.
    pub async fn is_unchanged(&self) -> Result<bool> {
        let Some(config_maps) = &self.config_maps else {
            return Ok(true);
        };
        let found = config_maps.object(&name(&self.application)).find().await?;
        let read = self.parts.first().and_then(|part| part.stored.as_ref());
        let version = read.map(|stored| stored.version.as_str());
        Ok(found.as_ref().map(Value::resource_version) == version)
    }

    /// The same inventory for a sync that holds no lease, and so must never save it.
    pub fn in_memory(self) -> Self {
        Self {
            config_maps: None,
            ..self
        }
    }

    /// Whether it lists no object.
    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    /// The entries of all its parts.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.parts.iter().flat_map(|part| part.entries.values())
    }

    /// The object's entry, if it has one.
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        let index = *self.part_of.get(key)?;
        self.parts[index].entries.get(key)
    }

    /// Adds the entry, or replaces the one that has its key.
    pub fn put(&mut self, entry: Entry) {
        let part = self.part_for(&entry.key);
        if part.entries.get(&entry.key) != Some(&entry) {
            part.entries.insert(entry.key.clone(), entry);
            part.has_unsaved_changes = true;
        }
    }

    /// Drops the object's entry, in memory only.
    pub fn remove(&mut self, key: &Key) {
        if let Some(index) = self.part_of.remove(key) {
            let part = &mut self.parts[index];
            part.entries.remove(key);
            part.has_unsaved_changes = true;
        }
    }

    /// The part that has the key, or else the first with room, or else a new one.
    fn part_for(&mut self, key: &Key) -> &mut Part {
        if let Some(&index) = self.part_of.get(key) {
            return &mut self.parts[index];
        }
        let has_room = |part: &Part| part.entries.len() < ENTRIES_IN_PART;
        let index = self
            .parts
            .iter()
            .position(has_room)
            .unwrap_or(self.parts.len());
        if index == self.parts.len() {
            self.parts.push(Part::default());
        }
        self.part_of.insert(key.clone(), index);
        &mut self.parts[index]
    }

    /// Deletes the empty parts at the end, and writes those that have changed.
    pub async fn save(&mut self) -> Result<()> {
        let saved = self.save_parts().await;
        Ok(saved.map_err(|error| error.during("writing the inventory"))?)
    }

    async fn save_parts(&mut self) -> kubefn_cluster::Result<()> {
        let Some(config_maps) = &self.config_maps else {
            return Ok(());
        };
        let locate = |index| config_maps.object(&part_name(&self.application, index));
        while let Some(last) = self.parts.pop_if(|part| part.entries.is_empty()) {
            last.delete(&locate(self.parts.len())).await?;
        }
        for (index, part) in self.parts.iter_mut().enumerate() {
            if part.has_unsaved_changes {
                part.write(&locate(index), &self.application).await?;
            }
        }
        Ok(())
    }
}

impl Part {
    async fn delete(self, at: &ObjectRef) -> kubefn_cluster::Result<()> {
        let Some(stored) = self.stored else {
            return Ok(());
        };
        let options = DeleteOptions {
            uid: Some(stored.uid),
            version: Some(stored.version),
            ..DeleteOptions::default()
        };
        optional(delete(at, &options).await)?;
        Ok(())
    }

    async fn write(&mut self, at: &ObjectRef, application: &str) -> kubefn_cluster::Result<()> {
        let mut wanted = json!({
            "metadata": {"name": at.name, "labels": {LABEL: "true"}},
            "data": format::encode(application, &self.entries),
        });
        let options = WriteOptions::default();
        let written = match &self.stored {
            Some(stored) => {
                wanted.set(&["metadata", "resourceVersion"], stored.version.as_str());
                at.replace(&wanted, &options).await
            }
            None => at.collection.create(&wanted, &options).await,
        };
        let config_map = match written {
            Ok(config_map) => config_map,
            // The reply may have been lost, and a repeat then conflicts with our own write.
            Err(error) => match at.find().await {
                Ok(Some(found)) if found["data"] == wanted["data"] => found,
                _ => return Err(error),
            },
        };
        self.stored = Some(StoredVersion::of(&config_map));
        self.has_unsaved_changes = false;
        Ok(())
    }
}

impl StoredVersion {
    fn of(config_map: &Value) -> Self {
        Self {
            uid: config_map.uid().into(),
            version: config_map.resource_version().into(),
        }
    }
}
