// Paces all waits for ports in this process. Asking one job costs about a millisecond, so many waits ask rarely, and one
// scan of the host's listeners wakes those for which something has changed.
import { Effect, Latch, type Scope } from "effect"
import { attempt } from "../../model/attempt.ts"
import { KnownListeners } from "./ports.ts"
import { type Listeners, listenersAround } from "./sockets.ts"

interface Wait {
  readonly port: number | "any"
  readonly woken: Latch.Latch
}

/** So few waits simply keep asking. */
const few = 2
/** Milliseconds for each question, of all waits together. As many again are allowed for those that the scan wakes. */
const perQuestion = 60
/** The scan may wake this many before it slows down to that rate. */
const burst = 1000
const shortestPause = 100
/** The scan rests this many times as long as it works, but for at most a second. */
const restPerWork = 60
/** Up to this many waits, a new one does not have to wait for the scan to find a port that is open already. */
const mostEager = 16

class PortWaits {
  private readonly waits = new Set<Wait>()
  private known: Listeners = new Map()
  private timer: NodeJS.Timeout | undefined
  /** When the questions that the scan has caused would be done, at the allowed rate. */
  private paidUntil = 0

  /** How many milliseconds a wait should let pass between two questions, unless it is woken. */
  get pause(): number {
    return this.waits.size > few ? this.waits.size * perQuestion : 0
  }

  /** Lets a question use the scan's last reading, since reading the host's listeners is the dearest part of it. */
  sharing<A, E>(ask: Effect.Effect<A, E>, isFirst: boolean): Effect.Effect<A, E> {
    const alone = this.timer === undefined || (isFirst && this.waits.size <= mostEager)
    return alone ? ask : Effect.provideService(ask, KnownListeners, this.known)
  }

  /** Gives a latch that opens when something has begun to listen on the port. */
  join(port: number | "any"): Effect.Effect<Latch.Latch, never, Scope.Scope> {
    const wait: Wait = { port, woken: Latch.makeUnsafe() }
    const enter = (): Latch.Latch => {
      if (this.waits.add(wait).size > few && process.platform === "linux") this.timer ??= this.scanIn(shortestPause)
      return wait.woken
    }
    return Effect.acquireRelease(Effect.sync(enter), () => Effect.sync(() => this.leave(wait)))
  }

  private leave(wait: Wait): void {
    this.waits.delete(wait)
    if (this.waits.size !== few) return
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
    const listeners = attempt(() => listenersAround("self")) ?? this.known
    const fresh = new Set([...listeners].filter(([socket]) => !this.known.has(socket)).map(([, port]) => port))
    const due = [...this.waits].filter(({ port }) => (port === "any" ? fresh.size > 0 : fresh.has(port)))
    const now = performance.now()
    this.known = listeners
    this.paidUntil = Math.max(this.paidUntil, now) + due.length * perQuestion
    const rest = Math.min((now - began) * restPerWork, 1000)
    this.timer = this.scanIn(Math.max(shortestPause, rest, this.paidUntil - now - burst * perQuestion))
    for (const { woken } of due) woken.openUnsafe()
  }
}

export const portWaits = new PortWaits()
