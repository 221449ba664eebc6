// A job has its own session, so the kernel lets it read the user's terminal even from the background. The CLI
// therefore suspends and continues the job itself.
import { spawnSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { isatty } from "node:tty"
import { Effect, Queue, type Scope } from "../effect.ts"
import type { Job } from "../Job.ts"
import { warn } from "./exit.ts"

/** Our process group, and the one that has our terminal. Without a terminal, the second is not positive. */
const groups = (): ReadonlyArray<number> => {
  if (existsSync("/proc/self/stat")) {
    const [, , group, , , foreground] = readFileSync("/proc/self/stat", "latin1")
      .replace(/^.*\) /s, "")
      .split(" ")
    return [Number(group), Number(foreground)]
  }
  const { stdout } = spawnSync("ps", ["-o", "pgid=", "-o", "tpgid=", "-p", `${process.pid}`], { encoding: "utf8" })
  return `${stdout}`.trim().split(/\s+/).map(Number)
}

/** Whether stdin is a terminal whose input is meant for somebody else at this moment. */
export const isInBackground = (): boolean => {
  const [group, foreground = 0] = isatty(0) ? groups() : []
  return foreground > 0 && foreground !== group
}

/**
 * Catches Ctrl+Z from now on. Gives a function that suspends a job along with the CLI, and continues it once the CLI is
 * in the foreground again.
 */
export const catchSuspension: Effect.Effect<(job: Job) => Effect.Effect<never>, never, Scope.Scope> = Effect.gen(
  function* () {
    const asked = yield* Queue.sliding<void>(1)
    const listener = (): void => void Queue.offerUnsafe(asked, undefined)
    yield* Effect.acquireRelease(
      Effect.sync(() => process.on("SIGTSTP", listener)),
      () => Effect.sync(() => process.off("SIGTSTP", listener)),
    )
    const suspendOnce = Effect.fnUntraced(function* (job: Job) {
      yield* Queue.take(asked)
      yield* Effect.ignore(job.signal("SIGSTOP", { to: "tree" }))
      // Unlike SIGSTOP, this does nothing where there is no shell to continue us. Otherwise it returns once one has.
      process.off("SIGTSTP", listener).kill(process.pid, "SIGTSTP")
      process.on("SIGTSTP", listener)
      if (isInBackground())
        yield* warn("The command has this terminal as its input, so it waits until custody is in the foreground.")
      // A shell sends no signal when it brings a running command to the foreground.
      while (isInBackground()) yield* Effect.sleep(100)
      yield* Effect.ignore(job.signal("SIGCONT", { to: "tree" }))
    })
    return (job) => Effect.forever(suspendOnce(job))
  },
)
