# The options and exit codes of jq, xargs and gzip.
echo '{"b":1,"a":[1,{"é":null}],"e":{},"f":[]} 2' > d.json; printf 'a b\n\nc\n' > lines; echo '.b?' > f.jq
while IFS= read -r line; do echo "> $line"; eval "$line" </dev/null 2>/dev/null; echo "rc=$?"; done <<'T'
jq . d.json; jq -Sa --indent 1 . d.json; jq --tab -s '.[0].a' d.json
jq -n --arg a 1 --argjson b '{"c":2}' --rawfile r lines --slurpfile s d.json -c '[$a, $b, $r, $s[1], $ARGS.named.a]'
jq -nc '$ARGS.positional' --args a b; jq -nc '$ARGS.positional' --jsonargs 1 null
jq -R . lines; jq -Rs 'split("\n")' -c lines; jq -Rn '[inputs]' -c lines; jq -f f.jq d.json; jq -j '"a", 1' d.json
jq .a <<<'1 {}'
jq .a <<<'{} 1'
jq -e .nope <<<'{}'
jq -e '.a' <<<'{"a":0}'
jq -e empty <<<'{}'
jq . <<<'1 {' || echo failed
jq . absent
jq -n --argjson a '{' 1
jq -s . </dev/null
jq -r input_filename d.json
jq -c --stream . d.json
jq -n '"x\n" | halt_error(3)'
jq -n '"a" | error'
xargs -n2 echo <lines; xargs -L1 echo x <lines; xargs -I% echo '<%>' % <lines; xargs <lines; xargs -d '\n' printf '[%s]' <lines
printf 'a b\0c\0' | xargs -0 -n1 -P1 echo; xargs echo empty; xargs -r echo empty; xargs -I{} echo empty
echo "'a b' \"c d\" e\\ f ''" | xargs -n1 printf '[%s]'
echo "it's" | xargs echo
xargs -n1 false <lines
xargs -n1 sh -c 'echo $0; exit 255' <lines
xargs no-such-program <lines
xargs -P4 -n1 echo <lines | sort
xargs -t -n1 echo <lines 2>&1; echo "'a b'" | xargs -t echo 2>&1
xargs -x -n2 --no-run-if-empty echo <lines
xargs -d '\x20' -n1 echo <lines
gzip -c lines | gunzip; gzip -k lines; zcat lines.gz lines.gz; gzip -t lines.gz
gzip lines
gunzip d.json
gzip -d <d.json
cp lines.gz other.gz; gunzip absent.gz other.gz; echo $?; cat other
gzip lines.gz; echo $?; ls lines*
rm lines; gunzip lines; gzip lines; ls lines*
T
