#!/bin/sh
# A program for nsd work --persistent. It answers each task with its payload in capitals.
while echo ready >&4 && read -r task attempt bytes <&3; do
	head -c "$bytes" <&3 | tr a-z A-Z >"result-$$"
	{ echo done $(wc -c <"result-$$"); cat "result-$$"; } >&4
done
rm -f "result-$$"
