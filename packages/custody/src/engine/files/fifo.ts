// Opening a FIFO blocks until its other side is opened. A blocked thread of the host cannot be cancelled, so an `sh`
// process does the waiting.
import { Duplex } from "node:stream"
import { Effect, type Scope } from "effect"
import { errnoOf } from "../../model/errno.ts"
import { spawnScript } from "../spawn.ts"

/** It kills its own group, and so itself, when descriptor 3 ends. That also happens if the host dies. */
const script = (redirection: string): string =>
  `{ read -r _ <&3; kill -9 -$$; } & exec 4${redirection}"$1"; echo >&3; wait`

/**
 * Waits until the other side has been opened, and holds this side open until the scope closes. It also ends if this
 * side cannot be opened, which the caller's own attempt then explains. Fails with the errno if it cannot wait.
 */
export const awaitPeer = (path: string, reading: boolean): Effect.Effect<void, string, Scope.Scope> => {
  const spawn = Effect.try({
    try: () =>
      spawnScript("custody-fifo", script(reading ? "<" : ">>"), ["ignore", "ignore", "ignore", "pipe"], [path]),
    catch: errnoOf,
  })
  return Effect.flatMap(
    Effect.acquireRelease(spawn, (child) =>
      Effect.sync(() => {
        child.unref()
        child.stdio?.[3]?.destroy()
      }),
    ),
    (child) =>
      Effect.callback<void, string>((resume) => {
        const channel = child.stdio?.[3]
        child.on("error", (error) => resume(Effect.fail(errnoOf(error))))
        child.on("exit", () => resume(Effect.void)).ref()
        if (channel instanceof Duplex) channel.on("data", () => resume(Effect.void))
      }),
  )
}
