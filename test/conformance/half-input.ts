// Commands that would write the file `f` if their reader saw its input end. Each says "up" once the reader has half.
import { pipeline } from "effect-custody"

export const writer = "echo half; exec sleep 30"
/** It uses only builtins, so that it is quick to take the chance. */
export const reader = "read line; echo up; read rest; echo $line >f"

const sh = (script) => ["sh", "-c", script]
/** A parent that takes its time over the signal, and has given its own input to its child. */
const slowParent = `exec 3<&0; trap 'sleep .05; exit' TERM; (${reader}) <&3 & wait`

export const halves = {
  "a pipeline": { command: pipeline(writer, sh(reader)) },
  "a pipeline in a script": { command: `(${writer}) | (${reader})` },
  "one behind a trap": { command: `trap exit TERM; (${writer}) | (${reader}) & wait` },
  "a reader below a shell": { command: pipeline(writer, sh(`(${reader}); :`)) },
  "a reader below a slow handler": { command: pipeline(writer, sh(slowParent)) },
  "stages that need SIGKILL": {
    command: pipeline(`trap '' TERM; ${writer}`, sh(`trap '' TERM; ${reader}`)),
    grace: 10,
  },
}
