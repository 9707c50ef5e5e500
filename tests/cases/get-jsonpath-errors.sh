# JSONPath: files, missing keys, bad indexes and bad syntax.
dep a 0 '{name: x, image: "x:1"}, {name: z, image: "z:1"}' | k create -f - >/dev/null
first() { echo "> $*"; k "$@" 2>err; echo "rc=$?"; head -n 1 err; }
for p in '{.nope}' '{.nope[0]}' '{.kind}{.spec.template.spec.containers[5]}' '{.kind' '{.spec[}' '.kind' '{range .nope[*]}x{end}' '{.spec.template.spec.containers[0:5].name}' '{.spec.template.spec.containers[-1].name}' "{.metadata['name','namespace']}" '{.spec.template.spec.containers[?(@.nope)].name}' '{.metadata.labels.*}' '{$.kind}{@.kind}' '{.spec.template.spec.containers.name}'; do first get deploy a -o jsonpath="$p"; done
first get secret -o 'jsonpath={.items[0].metadata.name}'
first get secret -o 'jsonpath={.items[*].metadata.name}'
first get secret -o 'jsonpath={.items[-1:].metadata.name}'
first get deploy a -o 'jsonpath={.nope}' --allow-missing-template-keys=false
first get deploy a -o jsonpath
first get deploy a -o jsonpath=
first get deploy a -o jsonpath --template='{.kind}'
printf '{.kind}\n{.metadata.name}\n' > p
first get deploy a -o jsonpath-file=p
first get deploy a -o jsonpath-file=absent
first get deploy a -o 'jsonpath-as-json={.spec.template.spec.containers[*].name}'
first get deploy a nope -o 'jsonpath={.items[*].kind}'
for p in '{.kind[0]}' '{end}'; do try get deploy a -o jsonpath="$p"; done
