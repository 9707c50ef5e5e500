# --from-file takes a file, a renamed file, a directory or stdin; bytes that are not UTF-8 go to binaryData.
mkdir -p conf/sub; echo one > conf/a.txt; printf '\xff\x00\x01' > conf/b.bin; echo deep > conf/sub/c.txt; printf 'x\r\n' > win.txt
echo piped | k create configmap c --from-file=conf --from-file=renamed=win.txt --from-file=in=/dev/stdin
k get cm c -o json | jq -c '.data, .binaryData'
k create configmap d --from-file=absent.txt; echo "rc=$?"
