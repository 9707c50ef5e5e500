# custom-columns shows lists, maps, nulls and missing fields, from a flag or a file.
{ dep a 0 '{name: x, image: "x:1", ports: [{containerPort: 80}]}, {name: z, image: "z:1"}'; dep b 0; cm c 'a.b/c: d' 'text: "one\ntwo", tab: "a\tb", empty: ""'; } | k create -f - >/dev/null
say get deploy -o 'custom-columns=NAME:.metadata.name,IMG:.spec.template.spec.containers[*].image,P:..containerPort,L:.metadata.labels,X:.nope'
say get deploy -o 'custom-columns=n:metadata.name,r:{.spec.replicas},c:spec.template.spec.containers[0].ports' --no-headers
say get deploy -o custom-columns=:metadata.name
say get deploy -o 'custom-columns=N:.metadata.name,S:.spec.template.spec.containers[1].name'
say get deploy -o 'custom-columns=N:.spec.template.spec.containers[?(@.name=="z")].image,E:'
say get cm c -o 'custom-columns=L:.metadata.labels.a\.b/c,E:.data.empty,K:.kind'
say get cm c -o 'custom-columns=T:.data.text'
say get cm/c deploy/a -o custom-columns=K:.kind,N:.metadata.name
say get secret -o custom-columns=N:.metadata.name
say get cm nope -o custom-columns=N:.metadata.name
say get cm -o custom-columns=N
say get cm -o custom-columns=
printf 'NAME   KIND\nmetadata.name   .kind\n' > cols
say get deploy -o custom-columns-file=cols
say get deploy -o custom-columns-file=cols --no-headers
say get deploy -o custom-columns=N:.metadata.name --show-labels
