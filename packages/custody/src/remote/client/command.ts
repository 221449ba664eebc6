// Reaches a server through a command's stdin and stdout.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { Effect, Predicate, type Scope } from "../../effect.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { errnoOf } from "../../model/errno.ts"
import { greet, type OwnerHello, unavailable } from "../wire/handshake.ts"
import { Wire } from "../wire/Wire.ts"
import type { Connection } from "./Link.ts"

/** Waits until the command has exited and its output has closed, for at most this many milliseconds of real time. */
const closed = (child: ChildProcessWithoutNullStreams, millis: number): Effect.Effect<void> =>
  Effect.callback((resume) => {
    const done = (): void => resume(Effect.sync(() => clearTimeout(timer)))
    const timer = setTimeout(done, millis)
    const hasExited = child.pid === undefined || child.exitCode !== null || child.signalCode !== null
    if (hasExited && child.stderr.closed) done()
    else child.once("close", done)
  })

/**
 * Ends the command. Its stdin is closed by now, which makes a server stop its jobs and exit. If it stays, it gets
 * SIGTERM and then SIGKILL.
 */
const dismiss = Effect.fnUntraced(function* (child: ChildProcessWithoutNullStreams): Effect.fn.Return<void> {
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    yield* closed(child, 1000)
    child.kill(signal)
  }
  // What it has left behind, such as the control master of ssh, may hold these open.
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
})

export const connectThrough = Effect.fnUntraced(function* (
  [program = "", ...args]: ReadonlyArray<string>,
  hello: OwnerHello,
): Effect.fn.Return<Connection, Unavailable | InvalidOptions, Scope.Scope> {
  const name = `The far end of ${JSON.stringify(program)}`
  const cannotRun = (error: unknown): Unavailable =>
    unavailable(`Cannot run ${JSON.stringify(program)} (${errnoOf(error)}).`)
  const spawning = Effect.callback<ChildProcessWithoutNullStreams, Unavailable>((resume) => {
    // It shares our terminal, so that ssh can ask for a password. But Ctrl+C there is for this process to act on.
    const child = spawn("/bin/sh", ["-c", 'trap "" INT QUIT; exec "$@"', "sh", program, ...args])
    child.on("spawn", () => resume(Effect.succeed(child))).on("error", (error) => resume(cannotRun(error)))
  })
  const child = yield* Effect.acquireRelease(Effect.catchDefect(spawning, cannotRun), dismiss)
  let said = ""
  child.stderr.setEncoding("utf8").on("data", (text: string) => (said = (said + text).slice(-2000)))

  const wire = yield* Wire.open({ input: child.stdout, output: child.stdin })
  const welcome = yield* Effect.catchIf(greet(wire, hello, hello.linkTimeout), Predicate.isString, (why) =>
    Effect.flatMap(closed(child, 1000), () =>
      unavailable(`${name} ${why}.${said.trim() === "" ? "" : ` The command said: ${JSON.stringify(said.trim())}`}`),
    ),
  )
  return { name, wire, welcome }
})
