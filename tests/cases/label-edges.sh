# label and annotate word each outcome as kubectl does, and refuse what it refuses.
{ cm a 'x: "1"'; cm b 'x: "1"'; } | tee both.yaml | k create -f - >/dev/null; cm a 'x: "1"' > a.yaml
while read -r line; do eval "say $line"; done <<'T'
label cm a x=1
label cm a x=2
label cm a x=2 --overwrite
label cm a nope-
label cm a y=1 x-
label cm a y-
label cm a e=
label cm a e- nope-
label cm a v=a=b
label cm a 'bad key=1'
label cm a v=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
label cm a x=1 x-
label cm a
label cm x=1
label x=1
label cm nope x=1
label cm a nope b z=1
label cm b z-
label cm b --list
label cm -l x --list
label cm -l nope z=1
label cm b q=1 --dry-run=client
label cm b x=1 --dry-run=client
label cm b x- --dry-run=server
label cm b nope- --dry-run=client
label -f a.yaml --local q=1 -o yaml
label -f both.yaml --local x- -o json
label -f a.yaml --local q=1
label -f a.yaml --local --list
label cm --all -l x q=1
annotate cm b n=1
annotate cm b n=2
annotate cm b --list
annotate cm b nope-
annotate cm b n- -o name
annotate cm b n=1 n-
annotate cm b
annotate -f a.yaml --local n='a b' -o yaml
annotate cm b n=1 --dry-run=client
T
try label cm a 'v=a b'
