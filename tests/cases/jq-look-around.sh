# jq's patterns have look-around and back-references.
jq -nc '["kube-system", "shop", "aa"] | map(test("^(?!kube-)")), map(sub("(?<=s)h"; "_")), map(test("(.)\\1"))'
jq -nc '"A1é" | [scan("\\w"; "i")], test("a \\d"; "ix")'
