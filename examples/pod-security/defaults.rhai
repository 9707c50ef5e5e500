// What a Pod says for itself stands, and is judged by the validators.
object.spec.securityContext = #{runAsNonRoot: true, seccompProfile: #{type: "RuntimeDefault"}} + (object.spec.securityContext ?? #{});

// When a debug container is added, those that are there cannot change.
let running = (old?.containers() ?? []).map(|it| it.name);

object.edit_containers(|| {
    let given = this.securityContext ?? #{};
    // The API server refuses these defaults beside `privileged`, which would hide the validator's message.
    if given.privileged != true && this.name !in running {
        this.securityContext = #{allowPrivilegeEscalation: false, capabilities: #{drop: ["ALL"]}} + given;
    }
});
