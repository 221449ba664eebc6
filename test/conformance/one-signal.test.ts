// A stop sends no second signal to a process that may have had one from its parent.
import { describe, expect } from "@effect/vitest"

import { onEachEngine } from "../support/services.ts"

const server = (listen, millis) => [
  process.execPath,
  "-e",
  `let count = 0
  process.${listen}("SIGTERM", () => count++ || setTimeout(() => process.exit(console.log("signals:", count)), ${millis}))
  console.log("up"); setTimeout(() => {}, 60e3)`,
]

/** Passes the signal to its shell's child, if told to, and then to the shell. It waits until their output has ended. */
const runner = (signalsServer) => [
  process.execPath,
  "-e",
  `const shell = child_process.spawn("sh", ["-c", '"$@" & echo $! >&2; wait', "sh", ...process.argv.slice(1)])
  shell.stderr.once("data", (pid) => {
    process.on("SIGTERM", () => (${signalsServer} && process.kill(Number(pid)), shell.kill()))
    shell.stdout.pipe(process.stdout)
  })`,
  "--",
]

describe.runIf(process.platform === "linux")("on Linux", () =>
  onEachEngine((test) => {
    const stops = (name, command) =>
      test(name, function* ({ shell }) {
        const job = yield* shell.start(command, { grace: "20 seconds" })
        yield* job.waitFor({ text: "up" })
        expect((yield* job.stop()).stdout).toBe("up\nsignals: 1\n")
      })

    stops("an orphan that had it from a living ancestor gets no other", [...runner(true), ...server("on", 400)])
    const below = (trap) => ["sh", "-c", `trap '${trap}' TERM; "$@" & wait`, "sh"]
    stops("an orphan that has used its handler gets no other", [...below("kill $!; exit"), ...server("once", 400)])
    stops("an orphan that nobody has told gets it", [...below("exit"), ...server("on", 0)])
  }),
)
