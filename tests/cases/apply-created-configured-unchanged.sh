# apply reports created, unchanged and configured, and a new image reaches the object.
dep web 0 | k apply -f -
dep web 0 | k apply -f -
k get deploy web -o jsonpath='{.metadata.generation}{"\n"}'
dep web 0 '{name: main, image: "app:2"}' | k apply -f -
k get deploy web -o jsonpath='{.metadata.generation} {..image}{"\n"}'
