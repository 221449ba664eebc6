// Limits the cost of many waits for ports. Checking one job takes about a millisecond, so when there are many waits
// each checks rarely, and one scan of the host's listeners wakes those for which something has changed.
import { Effect, Latch, type Scope } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { KnownListeners, listenersSeenBy, type ListeningSockets } from "./ports.ts"

interface PortWait {
  readonly port: number | "any"
  readonly woken: Latch.Latch
}

/** Up to this many waits poll at their own pace, and there is no scan. */
const mostUnpaced = 2
/** All waits together make one check in this many milliseconds. The scan may cause as many again. */
const millisPerCheck = 60
/** The scan may wake this many waits at once before that rate applies. */
const freeWakeups = 1000
const shortestPause = 100
/** The scan rests this many times as long as it works, but for at most a second. */
const restPerWork = 60
/**
 * Up to this many waits, a new one reads the listeners itself, so that it finds an open port without waiting for a
 * scan.
 */
const mostWithFreshCheck = 16

class PortWaits {
  private readonly waits = new Set<PortWait>()
  private known: ListeningSockets = new Map()
  private timer: NodeJS.Timeout | undefined
  /** The time at which the checks that the scan has caused would be done, at the allowed rate. */
  private busyUntil = 0

  /** How many milliseconds a wait should let pass between two checks, unless it is woken. */
  get pause(): number {
    return this.waits.size > mostUnpaced ? this.waits.size * millisPerCheck : 0
  }

  /** Lets a check reuse the scan's last reading of the host's listeners, which is the most expensive part of it. */
  sharing<A, E>(ask: Effect.Effect<A, E>, isFirst: boolean): Effect.Effect<A, E> {
    const alone = this.timer === undefined || (isFirst && this.waits.size <= mostWithFreshCheck)
    return alone ? ask : Effect.provideService(ask, KnownListeners, this.known)
  }

  /** Gives a latch that opens when something has begun to listen on the port. */
  join(port: number | "any"): Effect.Effect<Latch.Latch, never, Scope.Scope> {
    const wait: PortWait = { port, woken: Latch.makeUnsafe() }
    const enter = (): Latch.Latch => {
      if (this.waits.add(wait).size > mostUnpaced && process.platform === "linux")
        this.timer ??= this.scanIn(shortestPause)
      return wait.woken
    }
    return Effect.acquireRelease(Effect.sync(enter), () => Effect.sync(() => this.leave(wait)))
  }

  private leave(wait: PortWait): void {
    this.waits.delete(wait)
    if (this.waits.size !== mostUnpaced) return
    clearTimeout(this.timer)
    this.timer = undefined
    this.known = new Map()
    for (const { woken } of this.waits) woken.openUnsafe()
  }

  private scanIn(millis: number): NodeJS.Timeout {
    return setTimeout(() => this.scan(), millis).unref()
  }

  private scan(): void {
    const began = performance.now()
    const listeners = attempt(() => listenersSeenBy("self")) ?? this.known
    const fresh = new Set([...listeners].filter(([socket]) => !this.known.has(socket)).map(([, port]) => port))
    const due = [...this.waits].filter(({ port }) => (port === "any" ? fresh.size > 0 : fresh.has(port)))
    const now = performance.now()
    this.known = listeners
    this.busyUntil = Math.max(this.busyUntil, now) + due.length * millisPerCheck
    const rest = Math.min((now - began) * restPerWork, 1000)
    this.timer = this.scanIn(Math.max(shortestPause, rest, this.busyUntil - now - freeWakeups * millisPerCheck))
    for (const { woken } of due) woken.openUnsafe()
  }
}

export const portWaits = new PortWaits()
