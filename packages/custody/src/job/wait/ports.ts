// Waits for a port on which one of the job's own processes listens.
import { Effect } from "../../effect.ts"
import { debuggerPorts, isolatedPorts } from "../../engine/inspect/ports.ts"
import type { Unavailable } from "../../model/errors.ts"
import type { Entry, Live } from "../Entry.ts"
import { isReal, pollPort } from "./poll.ts"

/** Says in the job's diagnostics why a port on which it listens does not count. */
const explainIsolation = Effect.fnUntraced(function* (entry: Entry, { tree }: Live): Effect.fn.Return<void> {
  if (process.platform !== "linux" || !isReal(entry)) return
  const pids = (yield* tree.members).map(({ pid }) => pid)
  for (const port of yield* Effect.orElseSucceed(isolatedPorts(pids), () => [])) {
    reportOnce(
      entry,
      `The job listens on port ${port} in a network namespace of its own, which the host cannot reach, so that port ` +
        "does not count. Let the sandbox share the host's network, or forward the port and wait for a url.",
    )
  }
})

export const reportOnce = (entry: Entry, message: string): void => {
  if (!entry.info.diagnostics.includes(entry.redact(message))) entry.report(message)
}

/**
 * Looking for ports in other network namespaces costs as much as the check itself, so only one check in this many does
 * it.
 */
const explainEvery = 4

export const ownPort = (entry: Entry, live: Live, port: number | "any"): Effect.Effect<number, Unavailable> => {
  const { tree } = live
  let asked = 0
  const ask = Effect.gen(function* () {
    const ports = yield* tree.ports
    const debuggers =
      port === "any" && ports.length > 0 && isReal(entry)
        ? yield* Effect.catchDefect(Effect.flatMap(tree.members, debuggerPorts), () => Effect.succeed(ports))
        : []
    const found = ports.find((listening) => (port === "any" ? !debuggers.includes(listening) : listening === port))
    if (found === undefined && ++asked % explainEvery === 0) yield* explainIsolation(entry, live)
    return found
  })
  return pollPort(entry, port, ask)
}
