// Waits that connect: to a port of anyone's, and to a URL. Each connection is closed before its answer is used.
import { connect } from "node:net"
import { networkInterfaces } from "node:os"
import { Duration, Effect } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import { portOfUrl } from "../../model/waiting.ts"
import type { Entry, Live } from "../Entry.ts"
import { isReal, pollPort } from "./poll.ts"
import { reportOnce } from "./ports.ts"

/** A proxy with nothing behind it accepts a connection and then drops it. One that lasts this many milliseconds is real. */
const stableMillis = 300

/** Whether a connection is accepted, and then is either greeted or kept open. */
const serves = (host: string, port: number): Effect.Effect<boolean> =>
  Effect.callback((resume) => {
    const socket = connect({ host, port, timeout: 1000 })
    const answer = (served: boolean) => (): void => {
      socket.destroy()
      resume(Effect.succeed(served))
    }
    socket
      .on("connect", () => socket.setTimeout(stableMillis))
      // A host that was busy runs its timers first, and only then learns that the connection has been dropped.
      .on("timeout", () => setImmediate(answer(!socket.connecting)))
      .on("data", answer(true))
      .on("end", answer(false))
      .on("error", answer(false))
    return Effect.sync(() => socket.destroy())
  })

export const anyOwnersPort = (entry: Entry, port: number): Effect.Effect<number> =>
  pollPort(
    entry,
    port,
    Effect.map(Effect.all([serves("127.0.0.1", port), serves("::1", port)], { concurrency: 2 }), (served) =>
      served.includes(true) ? port : undefined,
    ),
  )

/** Gives the status of a GET, or the code of its error. An agent of its own keeps it from any proxy and any pool. */
const statusOf = Effect.fnUntraced(function* (url: URL): Effect.fn.Return<number | string> {
  const { get } = yield* Effect.promise(async () =>
    url.protocol === "https:" ? import("node:https") : import("node:http"),
  )
  return yield* Effect.callback<number | string>((resume) => {
    const answer = (status: number | string): void => {
      request.destroy()
      resume(Effect.succeed(status))
    }
    const request = get(url, { agent: false, headers: { accept: "*/*" } }, (response) =>
      answer(response.on("error", () => {}).statusCode ?? "no status"),
    )
    request.on("error", (error) => answer(errnoOf(error))).on("close", () => answer("closed"))
    return Effect.sync(() => request.destroy())
  })
})

/** A request that gets no answer is given up after this many milliseconds, and the next gets twice as long. */
const firstTimeout = 5000

/** Whether the name leads to this machine. A name that cannot be looked up is left to the request, which says so. */
const isLocal = (hostname: string): Effect.Effect<boolean> =>
  Effect.tryPromise(async () => {
    const { address } = await (await import("node:dns/promises")).lookup(hostname.replace(/^\[|]$/g, ""))
    const isOwn = (): boolean =>
      Object.values(networkInterfaces())
        .flat()
        .some((own) => own?.address === address)
    return /^(?:127\.|0\.0\.0\.0$|::1?$)/.test(address) || isOwn()
  }).pipe(Effect.orElseSucceed(() => false))

/** A job whose port is taken usually finds that out within this many milliseconds of its start. */
const timeToFail = 5000

/**
 * Whether a server that has answered from the first request on may be an older one, which holds the port that the job
 * will try to open. A job that is idle and has no port of its own, such as one that runs a container, is trusted.
 */
const mayBeOlderServer = (entry: Entry, { tree }: Live, hostname: string, port: number): Effect.Effect<boolean> => {
  let cpuBefore: number | undefined
  return Effect.gen(function* () {
    const ports = yield* Effect.orElseSucceed(tree.ports, (): ReadonlyArray<number> => [])
    if (!isReal(entry) || ports.includes(port) || !(yield* isLocal(hostname))) return false
    const { cpu } = yield* tree.usage
    const isBusy = cpu !== cpuBefore
    cpuBefore = cpu
    return ports.length > 0 || isBusy || Duration.toMillis(entry.state.age) < timeToFail
  })
}

const lastStatuses = new WeakMap<Live, Map<string, number | string>>()

/** What the newest request of a wait for this address has got: a status, or the code of an error. */
export const lastStatusOf = (live: Live, address: string): number | string | undefined =>
  lastStatuses.get(live)?.get(address)

export const urlAnswers = (entry: Entry, live: Live, address: string, fromAnyone: boolean): Effect.Effect<unknown> => {
  const url = new URL(address)
  const port = portOfUrl(url)
  let timeout = firstTimeout
  const isDoubtful = mayBeOlderServer(entry, live, url.hostname, port)
  let isTrusted = fromAnyone
  const statuses = lastStatuses.get(live) ?? new Map<string, number | string>()
  lastStatuses.set(live, statuses)
  const ask = Effect.gen(function* () {
    const status = yield* Effect.timeoutOrElse(statusOf(url), { duration: timeout, orElse: () => Effect.undefined })
    if (status === undefined) timeout *= 2
    else statuses.set(address, status)
    if (typeof status === "string" && /CERT|SSL|TLS|VERIFY|EPROTO|ENOTFOUND|HPE_/.test(status)) {
      reportOnce(entry, `The wait for a url cannot get an answer from ${url.origin}: ${status}.`)
    }
    if (typeof status !== "number" || status >= 400) {
      isTrusted ||= status !== undefined
      return undefined
    }
    if (isTrusted || !(yield* isDoubtful)) return true
    reportOnce(
      entry,
      `Port ${port} answered at once and is not the job's, so it may be an older server's. ` +
        'Stop that server, or if it is the right one, wait with portOwner: "anyone".',
    )
    return undefined
  })
  return pollPort(entry, port, ask)
}
