fn status_fields() {
    #{
        sums: [
            "replicas", "readyReplicas", "availableReplicas", "updatedReplicas", "updatedReadyReplicas",
            "expectedUpdatedReplicas",
        ],
        tallies: ["updatedAvailableReplicas"],
        texts: ["currentRevision", "updateRevision", "labelSelector"],
        unplaced: #{currentRevision: (), updateRevision: (), labelSelector: ()},
    }
}

fn get_replicas(object) { replicas_of(object.spec?.replicas, object.spec) }
fn revise_replica(object, replicas) { with_spec(object, "replicas", replicas) }
fn get_dependencies(object) { dependencies_of(object.spec, object.metadata?.namespace) }
fn reflect_status(object) { reflect_with_generations(object) }
fn aggregate_status(object, members) { aggregate_workload(object, members) }
fn interpret_health(object) { are_replicas_rolled_out(object) }
