# Default table: column padding, --no-headers, --show-labels, -L and --show-kind (the age is masked).
{ cm a 'set: x, tier: web' 'one: "1"'; cm a-much-longer-name 'set: x' 'one: "1", two: "2"'; } | k create -f - >/dev/null
mask() { sed -E 's/ [0-9]+s$/ AGE/; s/ ([0-9]s |[0-9]{2}s)  / AGE  /'; }
k get cm -l set=x | mask
k get cm -l set=x --no-headers | mask
k get cm -l set=x --show-labels | mask
k get cm -l set=x -L tier,example.com/absent | mask | cat -A
k get cm a --show-kind | mask
