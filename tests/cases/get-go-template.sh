# Go templates: control flow, functions, whitespace, missing keys and files.
{ dep a 0 '{name: x, image: "x:1", args: [p, q]}, {name: z, image: "z:1"}'; cm c 'a.b/c: d' 'b: "<2>", a: "1"'; } | k create -f - >/dev/null
while IFS= read -r t; do try get deploy a -o go-template="$t"; done <<'T'
{{range $i, $c := .spec.template.spec.containers}}{{if $i}},{{end}}{{$c.name}}={{.image}}{{end}}{{"\n"}}
{{printf "%-10s|%5s|%v|%q|%d" .metadata.name .kind .spec.replicas .kind .spec.progressDeadlineSeconds}}
{{len .spec.template.spec.containers}} {{(index .spec.template.spec.containers 1).name}} {{index .metadata.labels "app"}}
{{.nope}} {{.spec.nope}} {{index .metadata.labels "nope"}}
{{.nope.deeper}} {{.status.nope.deeper.still}}
{{if .nope}}y{{else if .spec.replicas}}r{{else}}n{{end}} {{with .nope}}y{{else}}n{{end}} {{range .nope}}y{{else}}n{{end}}
{{if eq .spec.replicas 0}}zero{{end}} {{if gt .spec.revisionHistoryLimit 3}}gt{{end}} {{if ne .kind "x"}}ne{{end}} {{eq .kind "a" "Deployment"}}
{{if eq .nope "x"}}y{{else}}n{{end}} {{if ne .nope "x"}}y{{end}}
{{or .nope "default"}} {{and .kind .spec.replicas}} {{not .nope}} {{or .status.readyReplicas 0}}
{{if and .nope (eq .nope.x "y")}}y{{else}}n{{end}}
{{.metadata.labels}} {{.spec.selector}} {{(index .spec.template.spec.containers 0).args}} {{.spec.strategy}}
{{- .kind -}}  x  {{- /* note */ -}} y {{ .kind | printf "%s!" | len }}
{{slice .kind 0 3}} {{println .kind 1}}{{print 1 2 "a" "b"}}
{{define "n"}}[{{.name}}]{{end}}{{range .spec.template.spec.containers}}{{template "n" .}}{{$.kind}}{{end}}
{{$n := 0}}{{range .spec.template.spec.containers}}{{$n = .name}}{{end}}{{$n}}
{{range .spec.template.spec.containers}}{{if eq .name "x"}}{{continue}}{{end}}{{.name}}{{break}}{{end}}
{{exists . "spec" "replicas"}} {{exists . "nope"}} {{html "<a>"}} {{urlquery "a b"}} {{js "a'b"}}
{{printf "%s %v" .nope .nope}}
{{.spec.template.spec.securityContext}} {{`raw`}} {{1.5}} {{true}}
{{.kind
{{nope .kind}}
T
try get cm c -o go-template='{{range $k, $v := .data}}{{$k}}={{$v}};{{end}}{{index .metadata.labels "a.b/c"}}'
try get cm c -o go-template='{{index .metadata.annotations "x"}}' | tail -n 1 | grep -o 'rc=.*'
echo '{{range .items}}{{.metadata.name}}{{end}}' > t
try get deploy -o go-template-file=t
try get deploy --template='{{len .items}}'
try get deploy -o template --template='{{.kind}}'
try get deploy a -o go-template='{{.nope}}' --allow-missing-template-keys=false | tail -n 1 | grep -o 'rc=.*'
