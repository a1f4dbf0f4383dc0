#!/bin/sh
# Prompts the daemon, prints the reply, and approves edits but no commands. It needs jq.
# Usage: sh client.sh PROMPT
set -eu

session=$(tadka run --detach -- "$1")
tadka attach "$session" --json --until-idle | while IFS= read -r event; do
    field() { printf '%s' "$event" | jq -rc "$1"; }
    case $(field 'if .rootSessionId then "of a sub-agent" else .type end') in
    question)
        field '{sessionId, questionId} + if .tool == "edit" or .tool == "write"
               then {option: "once"} else {option: "deny", text: "Only edit files."} end' |
            tadka rpc session/answer - >/dev/null
        ;;
    runFinished) field '"\(.outputText)\n[\(.status)]"' ;;
    esac
done
