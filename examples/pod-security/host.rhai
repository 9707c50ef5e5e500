for field in ["hostNetwork", "hostPID", "hostIPC"] {
    if object.spec[field] == true { deny(`${field} is not allowed`); }
}
for volume in object.spec.volumes ?? [] {
    if "hostPath" in volume { deny(`the volume ${volume.name} is a path of the host`); }
}
for it in object.containers() {
    if (it.ports ?? []).some(|port| (port.hostPort ?? 0) != 0) { deny(`${it.name} takes a port of the host`); }
}
